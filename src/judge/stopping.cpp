#include "judge/stopping.hpp"

#include <algorithm>
#include <cmath>

#include "stats/interval.hpp"

namespace infermeter {
namespace {

constexpr std::int64_t fewest_repeats = 3;
constexpr std::int64_t most_repeats = 20;
/// A narrow interval from fewer repeats than this is too often luck to stop on.
constexpr std::int64_t repeats_to_trust_width = 8;
/// Likewise for the rounds of a lone repeat.
constexpr std::int64_t rounds_to_trust_width = 40;
/// Fewer leave a gate's test too few degrees of freedom to fail anything.
constexpr std::int64_t repeats_for_a_gate = 12;
/// What ends an undecided case of calls so quick that restarts take nearly all the time.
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
  if (total.decided && !schedule_.repeats && !schedule_.iterations) {
    const bool out_of_time = total.time >= schedule_.max_time &&
                             (schedule_.max_time_is_strict || repeats_done >= repeats_);
    if (!*total.decided) return out_of_time || repeats_done >= most_gated_repeats;
    if (!schedule_.ci_width_is_typed && repeats_done >= fewest_repeats) return true;
  }
  if (repeats_done >= repeats_) return true;
  if (schedule_.repeats) return false;
  if (schedule_.max_time_is_strict && total.time >= schedule_.max_time) return true;
  if (schedule_.iterations || repeats_done < fewest_repeats) return false;
  if (total.time >= schedule_.max_time) return true;
  return repeats_done >= repeats_to_trust_width && total.half_width &&
         *total.half_width <= std::log1p(schedule_.ci_width);
}

}  // namespace infermeter
