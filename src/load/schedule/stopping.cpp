#include "load/schedule/stopping.hpp"

#include "judge/stopping.hpp"

namespace infermeter::load {

bool is_settled(const LoadPlan& plan, CaseStats& stats) {
  LatencyRounds rounds;
  for (const RequestStats* contender : stats.measured()) rounds.push_back(contender->rounds());
  if (has_gate(rounds, plan.judging) && !stats.gate_looks.is_due(std::ssize(rounds[0])))
    return false;
  const Estimate widest = widest_interval(rounds, plan.judging.statistic, true);
  if (widest.rounds < least_rounds) return false;
  return may_stop(widest.half_width, plan.ci_width,
                  gate_is_decided(rounds, plan.judging, true, risk_share_of_a_spaced_look));
}

}  // namespace infermeter::load
