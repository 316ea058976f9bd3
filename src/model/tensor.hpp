#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/dtype.hpp"

namespace infermeter {

using Shape = std::vector<std::int64_t>;
using Bytes = std::vector<std::byte>;

/// A shape is written as "1x3x224x224", or as "scalar".
[[nodiscard]] Shape parse_shape(std::string_view text);
[[nodiscard]] std::string format_shape(const Shape& shape);

struct TensorInfo {
  std::string name;
  DType dtype = DType::fp32;
  Shape shape;

  [[nodiscard]] std::size_t elements() const;
  /// Returns a double, so that a shape too large for any memory can be measured and refused.
  [[nodiscard]] double bytes() const;
};

/// Only an output can hold anything but numbers.
enum class Content : std::uint8_t {
  numbers,
  text,        ///< The bytes must be equal. There are none for an empty sequence or map.
  unreadable,  ///< The bytes say what kind of value it is, as in "a DataFrame".
};

/// A tensor is a dense, row-major array in host memory.
struct Tensor {
  TensorInfo info;
  Bytes data;
  Content content = Content::numbers;
  /// This leads to an output through the sequences and maps that hold it. Each step is one
  /// character for the kind of container, and then the index or the key.
  std::vector<std::string> path;

  [[nodiscard]] static Tensor zeros(TensorInfo info);
  [[nodiscard]] static Tensor of_bytes(std::string name, Content content, std::string_view bytes);

  [[nodiscard]] std::size_t scalars() const { return info.elements() * scalars_of(info.dtype); }
  [[nodiscard]] double get(std::size_t i) const { return read_scalar(info.dtype, data.data(), i); }
  void set(std::size_t i, double value) { write_scalar(info.dtype, data.data(), i, value); }
};

}  // namespace infermeter
