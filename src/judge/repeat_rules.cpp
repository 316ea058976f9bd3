#include "judge/repeat_rules.hpp"

#include <array>
#include <cmath>

#include "judge/verdict.hpp"

namespace infermeter {
namespace {

constexpr std::int64_t fewest_repeats = 3;
constexpr std::int64_t most_even_repeats = 20;
/// This ends a case of calls so quick that restarts take nearly all the time.
constexpr std::int64_t most_repeats = 100;
/// A narrow interval from fewer repeats than this is too often luck to stop on.
constexpr std::int64_t repeats_to_trust_width = 8;
/// The same holds for fewer rounds than this in a lone repeat.
constexpr std::int64_t rounds_to_trust_width = 40;
/// Fewer repeats leave a gate's test too few degrees of freedom to fail anything.
constexpr std::int64_t repeats_for_a_gate = 12;
/// Restarting may take this many times `--max-time`.
constexpr double restart_allowance = 2;
/// On a busy host, an interval whose ends are further apart than this factor gets up to so many
/// times the usual time, unless the user has typed one.
constexpr double widest_useful_interval = 1.25;
constexpr double busy_allowance = 8;

std::int64_t affordable_repeats(const Schedule& schedule, Seconds restart_cost) {
  const double repeats =
      restart_allowance * schedule.max_time / std::max(restart_cost, Seconds{1e-3});
  return static_cast<std::int64_t>(std::min(repeats, 1e6));
}

/// Shares the time or the calls evenly among a number of repeats that is planned beforehand. It
/// serves a lone contender, a gate, and a user who has typed what to measure for.
class EvenRepeats final : public RepeatRule {
 public:
  EvenRepeats(const Schedule& schedule, Judging judging, Seconds restart_cost, bool gated)
      : schedule_(schedule), judging_(std::move(judging)), repeats_(plan(restart_cost, gated)) {}

  [[nodiscard]] double case_progress(std::int64_t repeat, double share) const override {
    return (static_cast<double>(repeat) + share) / static_cast<double>(repeats_);
  }

  [[nodiscard]] std::optional<std::int64_t> calls_due(std::int64_t repeat) const override {
    if (!schedule_.iterations) return std::nullopt;
    const std::int64_t total = *schedule_.iterations;
    return (total / repeats_ * (repeat + 1)) + std::min(total % repeats_, repeat + 1);
  }

  [[nodiscard]] double repeat_progress(std::int64_t repeat, const Effort& effort) const override {
    const auto rounds = static_cast<double>(effort.rounds);
    double by_time = std::min(1.0, effort.time / (schedule_.max_time / repeats_));
    if (schedule_.iterations) return schedule_.max_time_is_strict ? by_time : 0;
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
      by_width =
          std::min(std::pow(target / std::max(*effort.half_width, 1e-12), 2), rounds / enough);
    }
    return std::min(1.0, std::max(by_time, by_width));
  }

  /// A gate passes soonest when luck favours the contender, so it stops on a look as well.
  Decision decide(const Progress& progress) override {
    const bool looks =
        has_gate(progress.rounds, judging_) && !schedule_.repeats && !schedule_.iterations;
    return {is_done(progress), looks ? std::optional(confidence_of_every_look) : std::nullopt};
  }

 private:
  [[nodiscard]] std::int64_t plan(Seconds restart_cost, bool gated) const {
    if (schedule_.repeats)
      return std::min(*schedule_.repeats, schedule_.iterations.value_or(*schedule_.repeats));
    if (schedule_.iterations)
      return *schedule_.iterations < fewest_repeats * least_rounds ? 1 : fewest_repeats;
    const std::int64_t repeats = affordable_repeats(schedule_, restart_cost);
    return gated ? std::clamp(repeats, repeats_for_a_gate, 2 * most_even_repeats)
                 : std::clamp(repeats, fewest_repeats, most_even_repeats);
  }

  [[nodiscard]] bool is_done(const Progress& progress) const {
    const bool timed_out = progress.measuring_time >= schedule_.max_time;
    const bool all_repeated = progress.repeats >= repeats_;
    if (schedule_.repeats) return all_repeated;
    if (timed_out && schedule_.max_time_is_strict) return true;
    if (schedule_.iterations) return all_repeated;
    const auto decided = gate_is_decided(progress.rounds, judging_, progress.paired);
    if (decided == false) return (timed_out && all_repeated) || progress.repeats >= most_repeats;
    if (all_repeated || (timed_out && progress.repeats >= fewest_repeats)) return true;
    const bool by_width = !decided.has_value() || schedule_.ci_width_is_typed;
    return progress.repeats >= (by_width ? repeats_to_trust_width : fewest_repeats) &&
           may_stop(
               widest_interval(progress.rounds, judging_.statistic, progress.paired).half_width,
               by_width ? std::optional(schedule_.ci_width) : std::nullopt, decided);
  }

  Schedule schedule_;
  Judging judging_;
  std::int64_t repeats_;
};

/// Goes on until every comparison is plain, and spends the time where the variance is. A repeat's
/// length depends only on the repeats before it, so it cannot bias its own estimate.
class AdaptiveRepeats final : public RepeatRule {
 public:
  AdaptiveRepeats(const Schedule& schedule, Judging judging, Seconds restart_cost)
      : schedule_(schedule),
        judging_(std::move(judging)),
        rounds_(schedule.least_rounds),
        longest_(schedule.max_time / fewest_repeats),
        shortest_first_(std::min(restart_cost / 2, longest_)) {}

  [[nodiscard]] double case_progress(std::int64_t /*repeat*/, double /*share*/) const override {
    return std::min(done_, 1.0);
  }

  [[nodiscard]] double repeat_progress(std::int64_t repeat, const Effort& effort) const override {
    const auto rounds = static_cast<double>(effort.rounds);
    double by_time = effort.time / longest_;
    if (!schedule_.max_time_is_strict)
      by_time = std::min(by_time, rounds / static_cast<double>(repeat == 0 || has_slow_calls_
                                                                   ? schedule_.least_rounds
                                                                   : 2));
    double by_rounds = rounds / static_cast<double>(rounds_);
    if (repeat == 0 && effort.time < shortest_first_)
      by_rounds = std::min(by_rounds, effort.time / shortest_first_);
    return std::min(1.0, std::max(by_time, by_rounds));
  }

  Decision decide(const Progress& progress) override {
    restarting_ += progress.restart_time;
    const double by_measuring = progress.measuring_time / schedule_.max_time;
    done_ = std::max({by_measuring, restarting_ / (restart_allowance * schedule_.max_time),
                      static_cast<double>(progress.repeats) / most_repeats});
    const bool overdue = schedule_.max_time_is_strict && by_measuring >= 1;
    const bool in_overtime = done_ >= 1 && needs_overtime(progress);
    if (overdue || (done_ >= 1 && !in_overtime && progress.repeats >= fewest_repeats) ||
        (progress.rounds.size() < 2 && progress.repeats >= repeats_to_trust_width))
      return {true, looks_ > 0 ? std::optional(confidence_of_a_planned_look) : std::nullopt};

    std::vector<std::size_t> open;
    for (std::size_t i = 1; i < progress.rounds.size(); ++i) {
      if (!is_plain(estimate(progress, i, confidence_of_every_look), judging_, schedule_.ci_width))
        open.push_back(i);
    }
    if (open.empty() && progress.rounds.size() > 1) return {true, confidence_of_every_look};
    if (passes_planned_look(progress, open)) return {true, confidence_of_a_planned_look};
    plan_next_repeat(progress, open);
    if (in_overtime) longest_ = schedule_.max_time / 2;
    return {};
  }

 private:
  /// Five rounds are the fewest of which a repeat can set one aside at each end.
  static constexpr double fewest_rounds = 5;
  /// A close difference gets a look when measuring and restarting together have taken these shares
  /// of `--max-time`, and a last one when its time is up.
  static constexpr std::array planned_looks{0.8, 1.4};

  [[nodiscard]] Estimate estimate(const Progress& progress, std::size_t contender,
                                  double confidence) const {
    return estimate_speedup(progress.rounds[0], progress.rounds[contender], judging_.statistic,
                            progress.paired, confidence);
  }

  [[nodiscard]] bool needs_overtime(const Progress& progress) const {
    if (!progress.host_is_busy || schedule_.max_time_is_strict || done_ >= busy_allowance ||
        progress.repeats >= most_repeats)
      return false;
    for (std::size_t i = 1; i < progress.rounds.size(); ++i) {
      const auto half_width = estimate(progress, i, confidence_of_a_planned_look).half_width;
      if (half_width > std::log(widest_useful_interval) / 2) return true;
    }
    return false;
  }

  /// Takes the next planned look if it is due, and says whether all of `open` got a verdict.
  bool passes_planned_look(const Progress& progress, std::span<const std::size_t> open) {
    const double spent = (progress.measuring_time + restarting_) / schedule_.max_time;
    const auto due = static_cast<std::size_t>(
        std::ranges::count_if(planned_looks, [&](double share) { return share <= spent; }));
    if (due == looks_ || open.empty()) return false;
    bool passes = true;
    for (const std::size_t contender : open) {
      const Estimate seen = estimate(progress, contender, confidence_of_a_planned_look);
      if (!is_worth_a_look(seen, judging_)) return false;
      passes = passes && has_verdict(seen, judging_);
    }
    looks_ = due;
    return passes;
  }

  void plan_next_repeat(const Progress& progress, std::span<const std::size_t> open) {
    double rounds = fewest_rounds;
    for (const std::size_t contender : open) {
      if (const Estimate seen = estimate(progress, contender, 0.95); seen.rounds > 0)
        rounds = std::max(rounds, best_length(seen, progress));
    }
    // The first process makes ten calls in a row, so that a call that is slow one time in ten is
    // seen. If one is, later processes must live as long, or they would hide it.
    if (progress.repeats == 1) {
      has_slow_calls_ = std::ranges::any_of(open, [&](std::size_t contender) {
        const auto by = [&](Statistic statistic) {
          return estimate_speedup(progress.rounds[0], progress.rounds[contender], statistic,
                                  progress.paired);
        };
        const Estimate medians = by(Statistic::median);
        return (judging_.statistic == Statistic::mean || !is_large(medians, judging_)) &&
               std::abs(by(Statistic::mean).value - medians.value) > glaring_gap;
      });
    }
    rounds_ = std::max(static_cast<std::int64_t>(std::ceil(rounds)),
                       has_slow_calls_ ? schedule_.least_rounds : 0);
    longest_ = schedule_.max_time / std::clamp(affordable_repeats(schedule_, progress.restart_time),
                                               fewest_repeats, repeats_to_trust_width);
    if (schedule_.max_time_is_strict)
      longest_ = std::min(longest_, schedule_.max_time - progress.measuring_time);
  }

  /// Returns the rounds for a repeat that give the narrowest interval for the time (Kalibera and
  /// Jones, 2013), or fewer if those will do for a difference of this size.
  [[nodiscard]] double best_length(const Estimate& estimate, const Progress& progress) const {
    const double from_rounds = estimate.variance_from_rounds();
    if (from_rounds <= 0) return 0;
    // A few repeats cannot tell how much processes differ, and many cannot show that they do not.
    const double between = estimate.repeats < fewest_repeats
                               ? from_rounds
                               : std::max(estimate.repeat_variance - from_rounds, from_rounds / 3);
    const Seconds round_time = progress.measuring_time / estimate.rounds;
    const double best =
        std::sqrt(progress.restart_time / round_time * estimate.round_variance / between);
    const double wanted = half_width_wanted(estimate.value, schedule_.ci_width);
    // A case that stays open must be able to spend a long `--max-time` on the repeats that it has.
    const double to_fill = estimate.repeats < repeats_to_trust_width
                               ? 0
                               : schedule_.max_time / most_repeats / round_time;
    return std::max(to_fill, std::min(best, estimate.round_variance / std::pow(wanted / 2, 2)));
  }

  Schedule schedule_;
  Judging judging_;
  // The next repeat gets so many rounds, unless they take longer than this.
  std::int64_t rounds_;
  Seconds longest_;
  Seconds shortest_first_;  ///< The first repeat is not much shorter than a restart.
  bool has_slow_calls_ = false;
  Seconds restarting_{};
  double done_ = 0;
  std::size_t looks_ = 0;  ///< So many of the planned looks are past.
};

}  // namespace

std::unique_ptr<RepeatRule> choose_repeat_rule(const Schedule& schedule, const Judging& judging,
                                               std::size_t contenders, Seconds restart_cost) {
  const bool gated = contenders > 1 && judging.gates.slowdown;
  if (contenders < 2 || gated || schedule.repeats || schedule.iterations ||
      schedule.ci_width_is_typed)
    return std::make_unique<EvenRepeats>(schedule, judging, restart_cost, gated);
  return std::make_unique<AdaptiveRepeats>(schedule, judging, restart_cost);
}

}  // namespace infermeter
