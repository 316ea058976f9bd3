#include "judge/stopping.hpp"

#include <cmath>

#include "judge/slowdown.hpp"

namespace infermeter {
namespace {

constexpr std::int64_t fewest_repeats = 3;
constexpr std::int64_t most_repeats = 20;
/// A narrow interval from fewer repeats than this is too often luck to stop on.
constexpr std::int64_t repeats_to_trust_width = 8;
/// The same holds for fewer rounds than this in a lone repeat.
constexpr std::int64_t rounds_to_trust_width = 40;
/// Fewer repeats leave a gate's test too few degrees of freedom to fail anything.
constexpr std::int64_t repeats_for_a_gate = 12;
/// This ends an undecided case of calls so quick that restarts take nearly all the time.
constexpr std::int64_t most_gated_repeats = 100;
/// Restarting may take this many times `--max-time`.
constexpr double restart_allowance = 2;

std::int64_t plan_repeats(const Schedule& schedule, Seconds restart_cost, bool gated) {
  if (schedule.repeats) {
    return std::min(*schedule.repeats, schedule.iterations.value_or(*schedule.repeats));
  }
  if (schedule.iterations)
    return *schedule.iterations < fewest_repeats * least_rounds ? 1 : fewest_repeats;
  const double affordable =
      restart_allowance * schedule.max_time / std::max(restart_cost, Seconds{1e-3});
  const auto repeats = static_cast<std::int64_t>(std::min(affordable, 1e6));
  return gated ? std::clamp(repeats, repeats_for_a_gate, 2 * most_repeats)
               : std::clamp(repeats, fewest_repeats, most_repeats);
}

}  // namespace

Estimate widest_interval(const LatencyRounds& rounds, Statistic statistic, bool paired) {
  if (rounds.size() == 1) return estimate_level(rounds[0], statistic);
  Estimate widest;
  for (std::size_t i = 1; i < rounds.size(); ++i) {
    const Estimate estimate = estimate_speedup(rounds[0], rounds[i], statistic, paired);
    if (!estimate.half_width) return estimate;
    widest.half_width = std::max(widest.half_width, estimate.half_width);
    widest.rounds = i == 1 ? estimate.rounds : std::min(widest.rounds, estimate.rounds);
  }
  return widest;
}

bool has_gate(const LatencyRounds& rounds, const Judging& judging) {
  return judging.gates.slowdown && rounds.size() > 1;
}

std::optional<bool> gate_is_decided(const LatencyRounds& rounds, const Judging& judging,
                                    bool paired, double risk_share) {
  if (!has_gate(rounds, judging)) return std::nullopt;
  return std::all_of(rounds.begin() + 1, rounds.end(), [&](std::span<const Round> contender) {
    return test_slowdown(rounds[0], contender, *judging.gates.slowdown, judging, paired, risk_share)
               .outcome != Outcome::undecided;
  });
}

bool may_stop(std::optional<double> half_width, std::optional<double> ci_width,
              std::optional<bool> decided) {
  if (!ci_width) return decided.value_or(false);
  return decided.value_or(true) && half_width && *half_width <= std::log1p(*ci_width);
}

StoppingRule::StoppingRule(const Schedule& schedule, Seconds restart_cost, bool gated)
    : schedule_(schedule), repeats_(plan_repeats(schedule, restart_cost, gated)) {}

std::optional<std::int64_t> StoppingRule::calls_due(std::int64_t repeat) const {
  if (!schedule_.iterations) return std::nullopt;
  const std::int64_t total = *schedule_.iterations;
  return (total / repeats_ * (repeat + 1)) + std::min(total % repeats_, repeat + 1);
}

double StoppingRule::repeat_progress(std::int64_t repeat, const Effort& effort) const {
  if (effort.rounds == 0) return 0;
  const auto rounds = static_cast<double>(effort.rounds);
  double by_time = effort.time / (schedule_.max_time / repeats_);
  if (!schedule_.max_time_is_strict) {
    // One process makes ten calls in a row, so that a call that is slow one time in ten is seen.
    by_time =
        std::min(by_time, rounds / static_cast<double>(repeat == 0 ? schedule_.least_rounds : 2));
  }
  double by_width = 0;
  if (effort.half_width && schedule_.ci_width > 0) {
    const auto averaged = static_cast<double>(std::min(repeats_, repeats_to_trust_width));
    const double target = std::log1p(schedule_.ci_width) * std::sqrt(averaged);
    const double enough = std::max<double>(least_rounds, rounds_to_trust_width / averaged);
    by_width = std::min(std::pow(target / std::max(*effort.half_width, 1e-12), 2), rounds / enough);
  }
  return std::min(1.0, std::max(by_time, by_width));
}

bool StoppingRule::out_of_time(const Effort& effort) const {
  return schedule_.max_time_is_strict && effort.time >= schedule_.max_time / repeats_;
}

bool StoppingRule::case_is_done(std::int64_t repeats_done, const Effort& total) const {
  const bool timed_out = total.time >= schedule_.max_time;
  const bool all_repeated = repeats_done >= repeats_;
  if (schedule_.repeats) return all_repeated;
  if (timed_out && schedule_.max_time_is_strict) return true;
  if (schedule_.iterations) return all_repeated;
  if (total.decided == false)
    return (timed_out && all_repeated) || repeats_done >= most_gated_repeats;
  if (all_repeated || (timed_out && repeats_done >= fewest_repeats)) return true;
  const bool by_width = !total.decided.has_value() || schedule_.ci_width_is_typed;
  return repeats_done >= (by_width ? repeats_to_trust_width : fewest_repeats) &&
         may_stop(total.half_width, by_width ? std::optional(schedule_.ci_width) : std::nullopt,
                  total.decided);
}

}  // namespace infermeter
