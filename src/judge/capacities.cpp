#include "judge/capacities.hpp"

#include <cmath>

#include "judge/verdict.hpp"
#include "model/lookups.hpp"

namespace infermeter {
namespace {

void warn_of_ceiling(const ContenderResult& row, CaseResult& result) {
  if (!row.capacity || row.status != Status::ok) return;
  const Capacity& capacity = *row.capacity;
  if (capacity.limited_by == Ceiling::none_meets) {
    warn(result, WarningCode::no_capacity,
         "no rate meets the limits for {}: it misses them without any load. Raise --slo, or send "
         "less.",
         row.name);
  } else if (capacity.limited_by == Ceiling::client) {
    warn(result, WarningCode::client_saturated,
         "the client, and not {}, is what limits the rate, so its capacity is only a lower bound. "
         "Raise --threads, or use more cores or ranks.",
         row.name);
  } else if (capacity.limited_by == Ceiling::time) {
    warn(result, WarningCode::no_capacity,
         "the time ran out before the capacity of {} lay between two rates. Raise --max-time.",
         row.name);
  }
}

/// Each end of the interval takes the ends of the two that lie on its side (Zou and Donner, 2008).
Comparison capacity_ratio(const Capacity& baseline, const Capacity& own, double threshold) {
  const double theirs = baseline.rate.value_or(1);
  const double rate = own.rate.value_or(1);
  Comparison comparison{.metric = "capacity", .speedup = rate / theirs, .threshold = threshold};
  comparison.rounds =
      static_cast<std::int64_t>(std::min(baseline.trials.size(), own.trials.size()));
  if (!baseline.ci95 || !own.ci95) {
    withhold(comparison, "a capacity is only a lower bound");
    return comparison;
  }
  const double down =
      std::hypot(std::log(rate / (*own.ci95)[0]), std::log((*baseline.ci95)[1] / theirs));
  const double up =
      std::hypot(std::log((*own.ci95)[1] / rate), std::log(theirs / (*baseline.ci95)[0]));
  comparison.ci95 = {comparison.speedup * std::exp(-down), comparison.speedup * std::exp(up)};
  const double value = std::log(comparison.speedup);
  comparison.verdict = verdict_of(value, value > 0 ? down : up, std::log1p(threshold));
  if (comparison.verdict == Verdict::same)
    comparison.verdict = verdict_of(value, std::max(down, up), std::log1p(threshold));
  if (comparison.verdict == Verdict::inconclusive) comparison.doubt = Doubt::noisy_rounds;
  return comparison;
}

}  // namespace

void compare_capacities(CaseResult& result, const Judging& judging, const ComparisonSetup& setup) {
  const ContenderResult& baseline = result.contenders.at(setup.baseline);
  const auto has_rate = [](const ContenderResult& row) {
    return row.status != Status::failed && row.capacity && row.capacity->rate;
  };
  for (std::size_t i = 0; i < result.contenders.size(); ++i) {
    const ContenderResult& row = result.contenders[i];
    warn_of_ceiling(row, result);
    if (i <= setup.baseline || !has_rate(baseline) || !has_rate(row)) continue;
    Comparison comparison = capacity_ratio(baseline.capacity.value_or(Capacity{}),
                                           row.capacity.value_or(Capacity{}), judging.threshold);
    comparison.baseline = baseline.name;
    comparison.contender = row.name;
    if (const auto found = setup.outputs.find(i); found != setup.outputs.end())
      add_outputs(result, comparison, found->second);
    result.comparisons.push_back(std::move(comparison));
  }
  if (setup.baseline > 0 && !result.comparisons.empty() &&
      result.contenders[0].status == Status::failed)
    warn(result, WarningCode::baseline_failed, "{} failed, so {} is the baseline.",
         result.contenders[0].name, baseline.name);
}

GateResult gate_capacity(GateResult gate, const CaseResult& result, const ContenderResult& baseline,
                         const ContenderResult& row, double limit) {
  if (row.capacity && row.capacity->limited_by == Ceiling::none_meets && baseline.capacity &&
      baseline.capacity->rate) {
    gate.outcome = Outcome::fail;
    gate.message =
        fmt::format("{} meets the limits at no rate, and {} does", row.name, baseline.name);
  }
  const Comparison* comparison = comparison_for(result, row.name);
  if (comparison == nullptr || !comparison->ci95 || comparison->baseline != baseline.name)
    return gate;
  const auto [low, high] = *comparison->ci95;
  if (low * (1 + limit) >= 1) gate.outcome = Outcome::pass;
  if (high * (1 + limit) < 1) gate.outcome = Outcome::fail;
  gate.message = fmt::format("{} has {:.2f} [{:.2f}, {:.2f}] times the capacity of {}", row.name,
                             comparison->speedup, low, high, baseline.name);
  return gate;
}

}  // namespace infermeter
