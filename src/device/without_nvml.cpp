// A build without NVML's header has this file in place of cuda/nvml.cpp.
#include "device/cuda/nvml.hpp"
#include "device/telemetry.hpp"

namespace infermeter {

void cuda::add_limits(int /*ordinal*/, GpuInfo& /*gpu*/) {}
GpuSample sample_gpu(int /*ordinal*/) { return {}; }
std::optional<double> gpu_energy(int /*ordinal*/) { return {}; }
std::map<std::uint32_t, std::int64_t> gpu_memory_by_process(int /*ordinal*/) { return {}; }

}  // namespace infermeter
