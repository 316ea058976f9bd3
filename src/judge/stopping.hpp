#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "plan/plan.hpp"
#include "stats/interval.hpp"

// These rules see the width of an interval and never where it lies: stopping at the first
// significant result would find differences that are not there. Only a gate ends a case by where
// it lies, and its test allows for some tens of looks.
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

/// An effort says how far a case, or one repeat of it, has come.
struct Effort {
  std::int64_t rounds = 0;
  Seconds time{};
  std::optional<double> half_width;  ///< It comes from `widest_interval`.
  std::optional<bool> decided;       ///< It comes from `gate_is_decided`.
};

/// Shares a case's time or calls among repeats, for the commands that restart their workers. They
/// look at a gate once after each repeat.
class StoppingRule {
 public:
  /// `restart_cost` is the time that it takes to bring fresh workers to their first round.
  StoppingRule(const Schedule& schedule, Seconds restart_cost, bool gated = false);

  [[nodiscard]] std::int64_t planned_repeats() const { return repeats_; }
  /// Returns the calls that `--iterations` asks of each contender by the end of `repeat`.
  [[nodiscard]] std::optional<std::int64_t> calls_due(std::int64_t repeat) const;
  /// Returns roughly what share of `repeat` is done; 1 means that it is over.
  [[nodiscard]] double repeat_progress(std::int64_t repeat, const Effort& effort) const;
  /// Says whether a `--max-time` that the user typed ends a repeat, whatever is still due.
  [[nodiscard]] bool out_of_time(const Effort& effort) const;
  [[nodiscard]] bool case_is_done(std::int64_t repeats_done, const Effort& total) const;

 private:
  Schedule schedule_;
  std::int64_t repeats_;
};

}  // namespace infermeter
