#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.hpp"

namespace infermeter {

using Shape = std::vector<std::int64_t>;
using Bytes = std::vector<std::byte>;

/// "1x3x224x224", or "scalar".
[[nodiscard]] Shape parse_shape(std::string_view text);
[[nodiscard]] std::string format_shape(const Shape& shape);

struct TensorInfo {
  std::string name;
  DType dtype = DType::fp32;
  Shape shape;

  [[nodiscard]] std::size_t elements() const;
  /// A double, so that a shape too large for any memory can be measured and refused.
  [[nodiscard]] double bytes() const;
};

/// A dense, row-major array in host memory.
struct Tensor {
  TensorInfo info;
  Bytes data;

  [[nodiscard]] static Tensor zeros(TensorInfo info);

  [[nodiscard]] std::size_t scalars() const { return info.elements() * scalars_of(info.dtype); }
  [[nodiscard]] double get(std::size_t i) const { return read_scalar(info.dtype, data.data(), i); }
  void set(std::size_t i, double value) { write_scalar(info.dtype, data.data(), i, value); }
};

}  // namespace infermeter
