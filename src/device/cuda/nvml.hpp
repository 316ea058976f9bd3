#pragma once

#include "model/result.hpp"

namespace infermeter::cuda {

/// Adds the driver's version and the card's top clocks and power limit, as far as NVML knows them.
void add_limits(int ordinal, GpuInfo& gpu);

}  // namespace infermeter::cuda
