#pragma once

#include <string>

#include "model/result.hpp"

namespace infermeter {

/// The ends of the interval are empty if there is none. A slowdown is inverted.
struct SpeedupFigures {
  std::string ratio;
  std::string low;
  std::string high;
};

[[nodiscard]] SpeedupFigures speedup_figures(const Comparison& comparison);
/// Returns text such as "5.40x faster [5.36, 5.45]" or "1.25x slower [1.20, 1.30]".
[[nodiscard]] std::string describe_speedup(const Comparison& comparison);

}  // namespace infermeter
