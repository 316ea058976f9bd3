#pragma once

#include <array>
#include <optional>
#include <span>

#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Slowdowns are shares of the baseline's time: 0.05 is 5% slower, and a negative one is faster.
struct SlowdownTest {
  Outcome outcome = Outcome::undecided;
  std::optional<std::array<double, 2>> bounds;
  std::optional<double> by_means;  ///< It is present if the means keep the gate from passing.
};

/// Decides `--fail-if-slower` for one contender: it fails when the lower bound is past `limit`, and
/// passes when the upper bound is not. A `risk_share` below 1 widens both bounds.
[[nodiscard]] SlowdownTest test_slowdown(std::span<const Round> baseline,
                                         std::span<const Round> contender, double limit,
                                         const Judging& judging, bool paired,
                                         double risk_share = 1);

}  // namespace infermeter
