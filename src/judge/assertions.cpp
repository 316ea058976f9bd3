#include "judge/assertions.hpp"

#include <fmt/format.h>

#include "judge/verdict.hpp"
#include "model/lookups.hpp"
#include "stats/lower_bounds.hpp"

namespace infermeter {
namespace {

std::optional<double> statistic_named(const ContenderResult& row, const Assertion& assertion) {
  const Metric* metric = row.metric(assertion.metric);
  if (metric == nullptr) {
    const bool averaged =
        row.averages && assertion.metric == "latency" && assertion.figure == "mean";
    return averaged ? std::optional(row.averages->mean) : std::nullopt;
  }
  const std::map<std::string, std::optional<double>> figures{
      {"mean", metric->mean}, {"median", metric->median}, {"p50", metric->median},
      {"std", metric->std},   {"min", metric->min},       {"max", metric->max},
      {"p90", metric->p90},   {"p95", metric->p95},       {"p99", metric->p99}};
  const std::optional<double> figure = figures.at(assertion.figure);
  const bool central =
      assertion.figure == "mean" || assertion.figure == "median" || assertion.figure == "p50";
  if (!figure || (!central && !times_single_calls(row))) return std::nullopt;
  return figure;
}

std::optional<double> figure_named(const CaseResult& result, const ContenderResult& row,
                                   const std::string& name) {
  if (name == "throughput") return row.throughput;
  if (name == "goodput") return row.goodput;
  if (name == "tokens_per_second") return row.tokens_per_second;
  if (name == "host_memory") return row.memory.value_or(Memory{}).host_peak_bytes;
  if (name == "gpu_memory") return row.memory.value_or(Memory{}).gpu_peak_bytes;
  if (name == "speedup") {
    const Comparison* comparison = comparison_for(result, row.name);
    return comparison != nullptr ? std::optional(comparison->speedup) : std::nullopt;
  }
  if (!row.requests || row.requests->ok + row.requests->failed == 0) return std::nullopt;
  return failure_rate(*row.requests);
}

std::string format_in(Assertion::Unit unit, double value) {
  if (unit == Assertion::Unit::seconds) return format_duration(Seconds{value});
  if (unit == Assertion::Unit::bytes) return format_bytes(value);
  return unit == Assertion::Unit::share ? fmt::format("{:.3g}%", 100 * value)
                                        : format_quantity(value);
}

}  // namespace

GateResult check_assertion(const Assertion& assertion, const CaseResult& result,
                           const ContenderResult& row) {
  const bool of_row = assertion.metric.empty();
  const std::string name = of_row ? assertion.figure : assertion.metric + " " + assertion.figure;
  const auto value =
      of_row ? figure_named(result, row, assertion.figure) : statistic_named(row, assertion);
  GateResult gate{fmt::format("--assert '{}'", assertion.text), row.name, Outcome::fail,
                  fmt::format("{} has no {}", row.name, name)};
  if (!value) return gate;
  const Metric* metric = row.metric(assertion.metric);
  const bool at_least =
      metric != nullptr &&
      is_lower_bound(*metric, assertion.figure == "p50" ? "median" : assertion.figure);
  if (assertion.holds_for(*value) && !(at_least && assertion.below)) gate.outcome = Outcome::pass;
  gate.message = fmt::format("the {} of {} is {}{}", name, row.name, at_least ? "at least " : "",
                             format_in(assertion.unit, *value));
  return gate;
}

}  // namespace infermeter
