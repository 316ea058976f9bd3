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

/// This is what a verdict needs to know beside the rounds.
struct Evidence {
  bool paired = true;
  Seconds spent{};  ///< This is the measuring time behind the rounds, or zero if it is unknown.
  std::int64_t rounds_needed = least_rounds;
  double confidence = 0.95;
};

/// Judges two lists of rounds, where lower is better, and gives nothing if they have no round to
/// compare. Commands call `add_comparisons`, which adds the names and may withhold the verdict.
[[nodiscard]] std::optional<Comparison> judge(std::span<const Round> baseline,
                                              std::span<const Round> contender,
                                              const Judging& judging,
                                              const Evidence& evidence = {});

/// All three arguments are logarithms of ratios.
[[nodiscard]] Verdict verdict_of(double value, double half_width, double threshold);

}  // namespace infermeter
