#pragma once

#include <string>
#include <string_view>

#include "base/spelling.hpp"
#include "report/phrases.hpp"
#include "stats/lower_bounds.hpp"

namespace infermeter {

/// A time, which is the metric's `figure`, with "≥" in front if it is only a lower bound.
[[nodiscard]] inline std::string describe_time(const Metric& metric, std::string_view figure,
                                               double time) {
  return (is_lower_bound(metric, figure) ? "≥" : "") + format_figure(units::seconds, time);
}

/// The same for the median or the mean, whichever the case's verdicts rest on.
[[nodiscard]] inline std::string describe_judged_time(const CaseResult& result,
                                                      const Metric& metric) {
  return describe_time(metric, name_of(judged_statistic(result)), judged_time(result, metric));
}

/// The share of a row's input tokens that came from the server's cache; empty if it gave none.
[[nodiscard]] inline std::string describe_cached(const ContenderResult& row) {
  if (!row.cached_tokens || row.input_tokens.value_or(0) == 0) return {};
  return fmt::format("{:.0f}%", 100 * static_cast<double>(*row.cached_tokens) /
                                    static_cast<double>(*row.input_tokens));
}

}  // namespace infermeter
