#pragma once

#include <cstdint>
#include <functional>

#include "model/tensor.hpp"

namespace infermeter {

/// A source is a file or an example from which inputs are copied. It is read a few rows at a time,
/// so it may be larger than the memory.
struct InputSource {
  TensorInfo info;
  /// Returns `count` rows from `first`, all of which exist. A scalar has one row.
  std::function<Tensor(std::int64_t first, std::int64_t count)> read;

  /// The source refers to `tensor`, which must outlive it.
  [[nodiscard]] static InputSource of(const Tensor& tensor);

  [[nodiscard]] std::int64_t rows() const { return info.shape.empty() ? 1 : info.shape[0]; }
};

}  // namespace infermeter
