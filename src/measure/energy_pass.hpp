#pragma once

#include <span>

#include "measure/repeat_runner.hpp"

namespace infermeter {

/// Measures the joules of a call for each contender on a GPU, in fresh workers and in turns that
/// are long enough for the GPU's counter.
void measure_energy(RunContext context, std::span<CaseRecord> records);

/// Returns about how long that takes for two contenders in one case.
[[nodiscard]] Seconds energy_pass_time(Seconds restart);

}  // namespace infermeter
