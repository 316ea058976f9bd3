#pragma once

#include <vector>

#include "device/gpu.hpp"
#include "measure/worker.hpp"

namespace infermeter {

/// Turns a trace of `calls` calls into the turn's kernel figures. If it holds empty kernels, the
/// metric `kernel_net` is `kernel` less the median of those for each of the calls' own kernels.
void add_trace(std::vector<Activity> activities, std::int64_t calls, Turn& turn);

}  // namespace infermeter
