#pragma once

#include <optional>
#include <string>

#include "model/result.hpp"

namespace infermeter {

[[nodiscard]] const Comparison* comparison_for(const CaseResult& result,
                                               const std::string& contender,
                                               const std::string& metric = "latency");

/// Returns the share of the requests that failed, among those that ended, or else zero.
[[nodiscard]] double failure_rate(const ContenderResult& row);

/// Returns false where a sample is the average of a turn, which hides the spread of calls.
[[nodiscard]] bool times_single_calls(const ContenderResult& row);
[[nodiscard]] Statistic judged_statistic(const CaseResult& result);
/// Returns the median or the mean, whichever the case's verdicts rest on.
[[nodiscard]] double judged_time(const CaseResult& result, const Metric& metric);
[[nodiscard]] std::optional<double> judged_latency(const CaseResult& result,
                                                   const ContenderResult& row);

}  // namespace infermeter
