#pragma once

#include <string>
#include <string_view>

namespace infermeter {

/// Returns the major version of the newest CUDA that the driver supports, or 0 without a GPU.
[[nodiscard]] int driver_cuda_major();

/// Returns the pip requirement for one of NVIDIA's libraries, such as "nvidia-cublas", as a shell
/// takes it. A library cannot run on a driver of an earlier major version than its own.
[[nodiscard]] std::string nvidia_requirement(std::string_view package,
                                             int cuda_major = driver_cuda_major());

}  // namespace infermeter
