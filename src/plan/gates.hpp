#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

/// One `--assert`.
struct Assertion {
  enum class Unit : std::uint8_t { seconds, bytes, share, number };

  std::string text;
  std::string metric;  ///< Empty for a figure of the whole row, such as its throughput.
  std::string figure;
  Unit unit = Unit::seconds;
  bool below = true;
  bool or_equal = false;
  double limit = 0;

  [[nodiscard]] bool holds_for(double value) const {
    return value == limit ? or_equal : (value < limit) == below;
  }
};

/// Reads `p95<20ms`, `ttft.p99<=1s`, `throughput>100` and the like.
[[nodiscard]] Assertion parse_assertion(std::string_view text);

/// What a result must meet for the exit status to be 0.
struct Gates {
  /// The most that is let through, as a share of the baseline's time.
  std::optional<double> slowdown;
  bool conclusive = false;
  bool agreement = false;
  std::vector<Assertion> assertions;
  /// How many comparisons of the whole command could fail `slowdown` by chance.
  std::int64_t comparisons = 1;
};

}  // namespace infermeter
