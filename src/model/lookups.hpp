#pragma once

#include <optional>
#include <string>

#include "model/result.hpp"

namespace infermeter {

/// Returns the metric that the case's headline and gates go by.
[[nodiscard]] std::string judged_metric(const CaseResult& result);

[[nodiscard]] const Comparison* comparison_for(const CaseResult& result,
                                               const std::string& contender,
                                               const std::string& metric);
/// Returns the contender's comparison on the judged metric.
[[nodiscard]] const Comparison* comparison_for(const CaseResult& result,
                                               const std::string& contender);

/// Each of a contender's comparisons repeats what was found of its outputs. Reports take it from
/// the one of which this is true.
[[nodiscard]] inline bool speaks_for_outputs(const Comparison& comparison) {
  return comparison.metric == "latency" || comparison.metric == "capacity";
}
/// Returns that comparison.
[[nodiscard]] const Comparison* checked_comparison(const CaseResult& result,
                                                   const std::string& contender);

/// Returns the share of the requests that failed, among those that ended, or else zero.
[[nodiscard]] double failure_rate(const ContenderResult& row);

/// Returns false where a sample is the average of a turn, which hides the spread of calls.
[[nodiscard]] bool times_single_calls(const ContenderResult& row);
[[nodiscard]] Statistic judged_statistic(const CaseResult& result);
/// Returns the figure of one of a row's metrics that the case's verdicts rest on.
[[nodiscard]] double judged_figure(const CaseResult& result, const ContenderResult& row,
                                   const std::string& metric);
[[nodiscard]] std::optional<double> judged_latency(const CaseResult& result,
                                                   const ContenderResult& row);

}  // namespace infermeter
