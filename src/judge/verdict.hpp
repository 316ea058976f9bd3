#pragma once

#include <optional>
#include <span>

#include "model/result.hpp"
#include "plan/plan.hpp"
#include "stats/interval.hpp"

namespace infermeter {

/// A gap this large between means and medians counts even when it rests on a few slow calls, and
/// so is within the means' own noise.
inline constexpr double glaring_gap = 0.1;

/// Judges two lists of rounds, where lower is better, and gives nothing if they have no round to
/// compare. `spent` is the measuring time behind them, or zero if it is unknown. Commands call
/// `add_comparisons`, which adds the names and may withhold the verdict.
[[nodiscard]] std::optional<Comparison> judge(std::span<const Round> baseline,
                                              std::span<const Round> contender,
                                              const Judging& judging, bool paired, Seconds spent,
                                              std::int64_t rounds_needed = least_rounds);

}  // namespace infermeter
