#pragma once

#include "device/gpu.hpp"

namespace infermeter::cuda {

/// Traces with CUPTI. A process can have only one such tracer.
[[nodiscard]] std::unique_ptr<Tracer> start_tracing(std::span<const std::string> paths);

}  // namespace infermeter::cuda
