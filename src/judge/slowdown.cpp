#include "judge/slowdown.hpp"

#include <cmath>

#include "judge/verdict.hpp"
#include "model/metrics.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

/// Each look takes this one-sided risk. Some tens of looks at 1%, one after each repeat, come to
/// about 5% (Pocock, 1977).
constexpr double risk_of_a_look = 0.01;
/// Looks at a small risk overlap less than looks at a large one, so a shared risk must be smaller
/// than its plain share for the total to stay near 5%.
constexpr double shared_risk_of_a_look = 0.004;

}  // namespace

SlowdownTest test_slowdown(std::span<const Round> baseline, std::span<const Round> contender,
                           double limit, const Judging& judging, bool paired, double risk_share) {
  const MetricInfo metric = metric_info(judging.metric);
  // A rate is the inverse of the time for each request, to which the limit applies.
  if (metric.better == Better::higher) std::swap(baseline, contender);
  const Statistic statistic = metric.statistic(judging.statistic);
  const auto at_risk = [&](double risk) {
    return estimate_speedup(baseline, contender, statistic, paired, 1 - (2 * risk * risk_share));
  };
  // Any comparison can fail the command by chance, so they share that risk (Bonferroni). Only the
  // slow one can let a slowdown through, so the other bound does not widen with their number.
  const Estimate to_pass = at_risk(risk_of_a_look);
  const auto comparisons = static_cast<double>(judging.gates.comparisons);
  const Estimate to_fail = comparisons > 1 ? at_risk(shared_risk_of_a_look / comparisons) : to_pass;
  SlowdownTest test;
  if (!to_pass.half_width || !to_fail.half_width) return test;
  const double low = std::expm1(-to_fail.value - *to_fail.half_width);
  const double high = std::expm1(-to_pass.value + *to_pass.half_width);
  test.bounds = {low, high};
  // Rounds that are whole runs, as `compare` has them, are independent however few they are.
  if (to_pass.rounds < least_rounds && to_pass.rounds > to_pass.repeats) return test;
  if (low > limit) test.outcome = Outcome::fail;
  if (high > limit) return test;
  // Medians hide calls that stall now and then.
  const Estimate means = estimate_speedup(baseline, contender, Statistic::mean, paired);
  const double by_means = std::expm1(-means.value);
  const bool surely = std::expm1(-means.value - means.half_width.value_or(0)) > limit;
  if (!percentile_of(statistic) && (surely || by_means > limit + glaring_gap))
    test.by_means = by_means;
  test.outcome = test.by_means ? Outcome::undecided : Outcome::pass;
  return test;
}

}  // namespace infermeter
