#pragma once

#include <memory>
#include <span>
#include <string>

#include "ops/kernels/kernels.hpp"

namespace infermeter::ops {

/// Says whether this installation has the GPU's kernels, which need nvcc to build.
[[nodiscard]] bool has_gpu_kernels();
[[nodiscard]] std::unique_ptr<Kernels> load_kernels(bool for_gpu, const KernelOptions& options);

struct Blas {
  BlasLookup lookup;
  std::string description;
};

/// Loads cuBLASLt or OpenBLAS, from Python's packages under `paths` or from the system. Fails with
/// what to install.
[[nodiscard]] Blas load_blas(bool for_gpu, std::span<const std::string> paths);

}  // namespace infermeter::ops
