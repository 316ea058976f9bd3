#include "load/stopping.hpp"

#include <algorithm>
#include <cmath>

#include "stats/interval.hpp"
#include "stats/slowdown.hpp"

namespace infermeter::load {

bool is_settled(const LoadPlan& plan, const CaseTally& tally) {
  const std::vector<const Tally*> sides = tally.measured();
  const auto limit = plan.judging.gates.slowdown;
  for (std::size_t i = 1; limit && i < sides.size(); ++i) {
    const std::vector<Round>& baseline = sides[0]->latency.rounds();
    if (std::ssize(baseline) < least_rounds ||
        test_slowdown(baseline, sides[i]->latency.rounds(), *limit, plan.judging, true).outcome ==
            infermeter::Outcome::undecided)
      return false;
  }
  if (!plan.ci_width) return sides.size() > 1;
  const auto narrow = [&](const Estimate& estimate) {
    return estimate.rounds >= least_rounds &&
           estimate.half_width.value_or(1e9) <= std::log1p(*plan.ci_width);
  };
  if (sides.size() == 1)
    return narrow(estimate_level(sides[0]->latency.rounds(), plan.judging.statistic));
  return !sides.empty() && std::all_of(sides.begin() + 1, sides.end(), [&](const Tally* side) {
    return narrow(estimate_speedup(sides[0]->latency.rounds(), side->latency.rounds(),
                                   plan.judging.statistic, true));
  });
}

}  // namespace infermeter::load
