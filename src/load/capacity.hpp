#pragma once

#include <span>

#include "model/capacity.hpp"

namespace infermeter::load {

/// Says what one contender's trials have shown so far.
[[nodiscard]] Capacity capacity_of(std::span<const RateTrial> trials, double attainment);

/// Says whether it is still unknown if any rate meets the limits, because of misses without load.
[[nodiscard]] bool needs_idle_trial(std::span<const RateTrial> trials, double attainment);

}  // namespace infermeter::load
