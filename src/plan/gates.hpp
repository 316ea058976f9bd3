#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

struct MetricFigure;
struct RowFigure;

/// An assertion is one `--assert`. It limits a figure of the whole row, or else one of a metric.
struct Assertion {
  std::string text;
  const RowFigure* row_figure = nullptr;
  std::string metric;
  const MetricFigure* metric_figure = nullptr;
  bool below = true;
  bool or_equal = false;
  double limit = 0;

  [[nodiscard]] bool holds_for(double value) const {
    return value == limit ? or_equal : (value < limit) == below;
  }
};

/// Reads `p95<20ms`, `ttft.p99<=1s`, `throughput>100` and the like.
[[nodiscard]] Assertion parse_assertion(std::string_view text);

/// A result must pass these for the exit status to be 0.
struct Gates {
  /// A contender may be slower by this share of the baseline's time.
  std::optional<double> slowdown;
  bool conclusive = false;
  bool agreement = false;
  std::vector<Assertion> assertions;
  /// So many comparisons of the whole command could fail `slowdown` by chance.
  std::int64_t comparisons = 1;
};

}  // namespace infermeter
