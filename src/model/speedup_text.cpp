#include "model/speedup_text.hpp"

#include <utility>

namespace infermeter {

SpeedupFigures speedup_figures(const Comparison& comparison) {
  const bool inverted = comparison.verdict == Verdict::slower;
  const double ratio = inverted ? 1 / comparison.speedup : comparison.speedup;
  int digits = ratio >= 10 ? 1 : 2;
  const auto figure = [&](double value) {
    return value < 1e6 ? fmt::format("{:.{}f}", value, digits) : fmt::format("{:.0e}", value);
  };
  if (!comparison.ci95) return {figure(ratio), "", ""};
  auto [low, high] = *comparison.ci95;
  if (inverted) low = 1 / std::exchange(high, 1 / low);
  // Near 1, the third decimal is what shows on which side of it the interval ends.
  if (ratio < 1.05) digits = 3;
  return {figure(ratio), figure(low), figure(high)};
}

std::string describe_speedup(const Comparison& comparison) {
  const auto [ratio, low, high] = speedup_figures(comparison);
  const std::string verdict = fmt::format("{}x {}", ratio, name_of(comparison.verdict));
  return comparison.ci95 ? fmt::format("{} [{}, {}]", verdict, low, high) : verdict;
}

}  // namespace infermeter
