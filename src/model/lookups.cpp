#include "model/lookups.hpp"

#include <algorithm>

#include "model/metrics.hpp"

namespace infermeter {

std::string judged_metric(const CaseResult& result) { return result.metric.value_or("latency"); }

const Comparison* comparison_for(const CaseResult& result, const std::string& contender) {
  return comparison_for(result, contender, judged_metric(result));
}

const Comparison* comparison_for(const CaseResult& result, const std::string& contender,
                                 const std::string& metric) {
  const auto found = std::ranges::find_if(result.comparisons, [&](const Comparison& comparison) {
    return comparison.contender == contender && comparison.metric == metric;
  });
  return found == result.comparisons.end() ? nullptr : &*found;
}

const Comparison* checked_comparison(const CaseResult& result, const std::string& contender) {
  const auto found = std::ranges::find_if(result.comparisons, [&](const Comparison& comparison) {
    return comparison.contender == contender && speaks_for_outputs(comparison);
  });
  return found == result.comparisons.end() ? nullptr : &*found;
}

double failure_rate(const ContenderResult& row) {
  if (!row.requests) return 0;
  const auto failed = static_cast<double>(row.requests->failed);
  return failed / std::max(1.0, static_cast<double>(row.requests->ok) + failed);
}

bool times_single_calls(const ContenderResult& row) {
  const Metric* latency = row.metric("latency");
  return latency == nullptr || row.calls.value_or(latency->count) == latency->count;
}

Statistic judged_statistic(const CaseResult& result) {
  if (std::ranges::any_of(result.contenders, [](auto& row) { return row.averages.has_value(); }))
    return Statistic::mean;
  return result.comparisons.empty() ? result.statistic.value_or(Statistic::median)
                                    : result.comparisons[0].statistic;
}

double judged_figure(const CaseResult& result, const ContenderResult& row,
                     const std::string& metric) {
  return row.metrics.at(metric).figure(metric_info(metric).statistic(judged_statistic(result)));
}

std::optional<double> judged_latency(const CaseResult& result, const ContenderResult& row) {
  if (row.metrics.contains("latency")) return judged_figure(result, row, "latency");
  return row.averages ? std::optional(row.averages->mean) : std::nullopt;
}

}  // namespace infermeter
