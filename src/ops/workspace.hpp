#pragma once

#include <vector>

#include "device/gpu.hpp"
#include "model/tensor.hpp"
#include "ops/kernels/kernels.hpp"

namespace infermeter::ops {

/// This owns the memory of one worker's matrices, on its GPU or, without one, on the host.
class Workspace {
 public:
  explicit Workspace(Gpu* gpu) : gpu_(gpu) {}

  /// Fails, with the memory needed and free, unless this much more can be had.
  void require(double device_bytes, double pinned_bytes) const;

  /// The matrix is valid until `release`.
  [[nodiscard]] Matrix on_device(DType type, std::size_t dim);
  /// Pinning is slow, so it is kept for later cases. Each `slot` is a different buffer.
  [[nodiscard]] Matrix pinned(DType type, std::size_t dim, std::size_t slot = 0);
  void release() { device_.clear(); }

  [[nodiscard]] std::size_t pinned_bytes() const;
  /// Waits for the GPU and reads one row of any matrix.
  [[nodiscard]] Tensor read_row(Matrix matrix, std::size_t row) const;

 private:
  Gpu* gpu_;
  std::vector<Buffer> device_;
  std::vector<std::pair<Buffer, std::size_t>> pinned_;
};

}  // namespace infermeter::ops
