#include "ops/workspace.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "base/error.hpp"
#include "device/host.hpp"

namespace infermeter::ops {
namespace {

Buffer allocate_on_host(std::size_t bytes) {
  void* address =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();
  ::madvise(address, bytes, MADV_HUGEPAGE);
  return {address, [bytes](void* mapped) { ::munmap(mapped, bytes); }};
}

void require_free(double needed, std::int64_t free, const char* what) {
  if (needed <= static_cast<double>(free)) return;
  fail(Cause::memory, "needs {} of {} memory, and {} is free", format_bytes(needed), what,
       format_bytes(static_cast<double>(free)));
}

}  // namespace

void Workspace::require(double device_bytes, double pinned_bytes) const {
  if (gpu_ == nullptr) return require_free(device_bytes, available_memory(), "host");
  require_free(device_bytes, gpu_->free_memory(), "GPU");
  if (pinned_bytes > 0)
    require_free(pinned_bytes, available_memory() + static_cast<std::int64_t>(this->pinned_bytes()),
                 "host");
}

Matrix Workspace::on_device(DType type, std::size_t dim) {
  Matrix matrix{nullptr, type, dim};
  device_.push_back(gpu_ != nullptr ? gpu_->allocate(matrix.bytes())
                                    : allocate_on_host(matrix.bytes()));
  matrix.data = device_.back().get();
  return matrix;
}

Matrix Workspace::pinned(DType type, std::size_t dim, std::size_t slot) {
  Matrix matrix{nullptr, type, dim};
  pinned_.resize(std::max(pinned_.size(), slot + 1));
  auto& [buffer, size] = pinned_[slot];
  if (size < matrix.bytes()) {
    buffer.reset();
    buffer = gpu_->allocate_pinned(matrix.bytes());
    size = matrix.bytes();
  }
  matrix.data = buffer.get();
  return matrix;
}

std::size_t Workspace::pinned_bytes() const {
  std::size_t total = 0;
  for (const auto& entry : pinned_) total += entry.second;
  return total;
}

Tensor Workspace::read_row(Matrix matrix, std::size_t row) const {
  Tensor tensor = Tensor::zeros({"row", matrix.dtype, {static_cast<std::int64_t>(matrix.dim)}});
  const std::byte* from = static_cast<const std::byte*>(matrix.data) + (row * matrix.row_bytes());
  if (gpu_ == nullptr) {
    std::copy_n(from, tensor.data.size(), tensor.data.begin());
  } else {
    gpu_->synchronize();
    gpu_->copy(tensor.data.data(), from, tensor.data.size());
    gpu_->synchronize();
  }
  return tensor;
}

}  // namespace infermeter::ops
