#pragma once

#include <optional>
#include <span>

#include "model/result.hpp"
#include "plan/plan.hpp"
#include "stats/interval.hpp"

namespace infermeter {

/// A gap between means and medians that counts even when it rests on a few slow calls, and so is
/// within the means' own noise.
inline constexpr double glaring_gap = 0.1;

/// Judges a contender's rounds against the baseline's, leaving the names for the caller.
/// `spent` is the measuring time behind them. Gives nothing when they have no round to compare.
[[nodiscard]] std::optional<Comparison> judge(std::span<const Round> baseline,
                                              std::span<const Round> contender,
                                              const Judging& judging, bool paired, Seconds spent,
                                              std::int64_t rounds_needed = least_rounds);

[[nodiscard]] double failure_rate(const Requests& requests);
/// Dropping its hard requests makes a server look fast, so such a one is never called as fast.
[[nodiscard]] bool fails_much_more(const Requests& side, const Requests& other);

}  // namespace infermeter
