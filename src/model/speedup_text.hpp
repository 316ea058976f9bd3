#pragma once

#include <string>

#include "model/result.hpp"

namespace infermeter {

/// A ratio and the ends of its interval, which are empty without one. A slowdown is inverted.
struct SpeedupFigures {
  std::string ratio;
  std::string low;
  std::string high;
};

[[nodiscard]] SpeedupFigures speedup_figures(const Comparison& comparison);
/// "5.40x faster [5.36, 5.45]". A slowdown is shown as its inverse, "1.25x slower [1.20, 1.30]".
[[nodiscard]] std::string describe_speedup(const Comparison& comparison);

}  // namespace infermeter
