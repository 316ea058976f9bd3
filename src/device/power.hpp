#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/units.hpp"

namespace infermeter {

/// The GPU's counter of energy was seen to move to `joules` at this `time` of the steady clock.
struct EnergyStep {
  Seconds time{};
  double joules = 0;
};

/// Runs `work`, and returns the steps of each GPU's counter meanwhile. The counter moves only about
/// ten times a second, so it is watched closely to learn when.
[[nodiscard]] std::vector<std::vector<EnergyStep>> watch_energy(std::span<const int> gpus,
                                                                const std::function<void()>& work);

/// Returns the mean power in watts between the first and the last step within a stretch of time, or
/// nothing if those are too close together.
[[nodiscard]] std::optional<double> mean_watts(std::span<const EnergyStep> steps, Seconds from,
                                               Seconds to);

/// Returns the mean power in watts over just that stretch, for a load that comes in bursts. It
/// needs a step on each side.
[[nodiscard]] std::optional<double> watts_over(std::span<const EnergyStep> steps, Seconds from,
                                               Seconds to);

/// Clocks and power need about this long to follow a change of load.
inline constexpr Seconds power_settling{0.3};
/// Readings of one load scatter by a few tenths of a percent over this long.
inline constexpr Seconds power_window{1.1};

}  // namespace infermeter
