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

/// A case that stops because it is plain reports the interval of that look. Over the hundred looks
/// that it may take, this keeps the interval's coverage near 95%.
inline constexpr double confidence_of_a_look = 0.99;

/// Returns the half-width that is precise enough for an estimate of this size: a large difference
/// need not be known as exactly as a small one. All are logarithms of ratios.
[[nodiscard]] double half_width_wanted(double value, double ci_width);

/// Says whether more repeats would add little to what `estimate`, at `confidence_of_a_look`, tells.
[[nodiscard]] bool is_plain(const Estimate& estimate, const Judging& judging, double ci_width);

}  // namespace infermeter
