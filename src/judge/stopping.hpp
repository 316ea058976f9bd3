#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "plan/plan.hpp"
#include "stats/interval.hpp"

// These rules say when a case has been measured enough. One that sees only the width of an interval
// needs no correction. One that sees where it lies would, by looking often, find differences that
// are not there, so a gate and `is_plain` take a smaller risk at each look (Pocock, 1977).
namespace infermeter {

/// Each contender that is still measured has its rounds here, and the baseline comes first.
using LatencyRounds = std::vector<std::span<const Round>>;

/// Returns the widest half-width and the fewest rounds among the comparisons, or those of a lone
/// contender's latency.
[[nodiscard]] Estimate widest_interval(const LatencyRounds& rounds, Statistic statistic,
                                       bool paired);

[[nodiscard]] bool has_gate(const LatencyRounds& rounds, const Judging& judging);
/// Says whether `--fail-if-slower` is decided for every contender, or nothing without a gate.
[[nodiscard]] std::optional<bool> gate_is_decided(const LatencyRounds& rounds,
                                                  const Judging& judging, bool paired,
                                                  double risk_share = 1);

/// Every command ends a case early by this rule: a gate must be decided, the interval must be
/// within a `ci_width` that is given, and there must be at least one of the two.
[[nodiscard]] bool may_stop(std::optional<double> half_width, std::optional<double> ci_width,
                            std::optional<bool> decided);

/// Spaces looks at the rounds ever further apart, so that many rounds get few looks.
struct LookSchedule {
  std::int64_t next = least_rounds;
  /// The rounds must grow by one part in so many between looks. With 4, 500 rounds get 20 looks.
  std::int64_t parts = 4;

  /// Says whether a look is due, and if so counts it as taken.
  [[nodiscard]] bool is_due(std::int64_t rounds) {
    if (rounds < next) return false;
    next = rounds + std::max<std::int64_t>(1, rounds / parts);
    return true;
  }
};

/// Looks on that schedule overlap less than looks after each repeat, so each takes only this share
/// of a look's risk. The total then stays under 5% for 500 rounds.
inline constexpr double risk_share_of_a_spaced_look = 0.4;

/// A case that stops on a look reports the interval of that look, so that all its looks together
/// keep the coverage near 95%. The first is for the look after every repeat, and the second for
/// each of the three that are planned for a close difference.
inline constexpr double confidence_of_every_look = 0.99;
inline constexpr double confidence_of_a_planned_look = 0.975;

/// Returns the half-width that is precise enough for an estimate of this size: a large difference
/// need not be known as exactly as a small one. All are logarithms of ratios.
[[nodiscard]] double half_width_wanted(double value, double ci_width);

/// A large difference needs fewer repeats, since no kind of process is likely to overturn it.
[[nodiscard]] bool is_large(const Estimate& estimate, const Judging& judging);

/// Says whether the estimate, at `confidence_of_every_look`, is so precise that more repeats would
/// add little. A difference that is merely significant is not: some look would always find one.
[[nodiscard]] bool is_plain(const Estimate& estimate, const Judging& judging, double ci_width);

/// Says whether the estimate is of a close difference, and has the repeats for a planned look.
[[nodiscard]] bool is_worth_a_look(const Estimate& estimate, const Judging& judging);
[[nodiscard]] bool has_verdict(const Estimate& estimate, const Judging& judging);

}  // namespace infermeter
