#pragma once

#include <string>

#include "model/result.hpp"

namespace infermeter {

/// The ends of the interval are empty if there is none. A slowdown is inverted, also one that is
/// inconclusive.
struct SpeedupFigures {
  std::string ratio;
  std::string low;
  std::string high;
};

[[nodiscard]] SpeedupFigures speedup_figures(const Comparison& comparison);
/// Tells whether the speed-up means anything. It does not if a capacity in it is a lower bound.
[[nodiscard]] bool has_ratio(const Comparison& comparison);
/// Tells whether the verdict is inconclusive and the speed-up below 1.
[[nodiscard]] bool may_be_slower(const Comparison& comparison);
/// Returns text such as "9 of 10 rounds" if a lack of rounds is the doubt, and otherwise nothing.
/// It stands in place of the interval, which so few rounds do not support.
[[nodiscard]] std::string describe_missing_rounds(const Comparison& comparison);
/// Returns text such as "5.40x faster [5.36, 5.45]", "1.25x slower [1.20, 1.30]" or
/// "1.88x inconclusive (maybe slower) [0.91, 3.90]". A contender whose outputs differ is not called
/// faster.
[[nodiscard]] std::string describe_speedup(const Comparison& comparison);

/// Returns the verdict as it is shown, in which an energy is "less" or "more".
[[nodiscard]] std::string verdict_word(const Comparison& comparison);

}  // namespace infermeter
