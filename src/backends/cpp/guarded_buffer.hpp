#pragma once

#include <span>
#include <string>

#include "device/gpu.hpp"
#include "model/tensor.hpp"

namespace infermeter::cpp {

/// Holds memory for a kernel, on the host or the GPU, between two stretches of bytes that the
/// kernel must leave alone.
class GuardedBuffer {
 public:
  /// `gpu` is null for host memory. Buffers that one call uses need different `number`s, or a copy
  /// from one's guard to another's would go unseen.
  GuardedBuffer(std::string title, std::size_t size, std::size_t number, Gpu* gpu);

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  // These wait for the GPU.
  void write(std::span<const std::byte> values);
  [[nodiscard]] Bytes read() const { return read(data_, size_); }
  /// Sets every bit, which makes NaN or -1.
  void poison() { fill(data_, 0xFF, size_); }
  /// Fails if a guard has been written to, and says where.
  void require_intact() const;

 private:
  [[nodiscard]] Bytes read(const std::byte* from, std::size_t count) const;
  void fill(std::byte* to, std::uint8_t value, std::size_t count);

  std::string title_;
  std::size_t size_;
  std::uint8_t pattern_;
  Gpu* gpu_;
  Buffer memory_;
  std::byte* data_ = nullptr;
};

}  // namespace infermeter::cpp
