#include "load/schedule/stopping.hpp"

#include <algorithm>
#include <cmath>

#include "judge/slowdown.hpp"
#include "stats/interval.hpp"

namespace infermeter::load {

bool is_settled(const LoadPlan& plan, const CaseStats& stats) {
  const std::vector<const RequestStats*> contenders = stats.measured();
  const auto limit = plan.judging.gates.slowdown;
  for (std::size_t i = 1; limit && i < contenders.size(); ++i) {
    const std::vector<Round>& baseline = contenders[0]->latency.rounds();
    if (std::ssize(baseline) < least_rounds ||
        test_slowdown(baseline, contenders[i]->latency.rounds(), *limit, plan.judging, true)
                .outcome == infermeter::Outcome::undecided)
      return false;
  }
  if (!plan.ci_width) return contenders.size() > 1;
  const auto narrow = [&](const Estimate& estimate) {
    return estimate.rounds >= least_rounds &&
           estimate.half_width.value_or(1e9) <= std::log1p(*plan.ci_width);
  };
  if (contenders.size() == 1)
    return narrow(estimate_level(contenders[0]->latency.rounds(), plan.judging.statistic));
  return !contenders.empty() &&
         std::all_of(contenders.begin() + 1, contenders.end(), [&](const RequestStats* contender) {
           return narrow(estimate_speedup(contenders[0]->latency.rounds(),
                                          contender->latency.rounds(), plan.judging.statistic,
                                          true));
         });
}

}  // namespace infermeter::load
