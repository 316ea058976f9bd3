#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace infermeter {

enum class DType : std::uint8_t {
  fp64,
  fp32,
  fp16,
  bf16,
  fp8e4m3,
  fp8e4m3fnuz,
  fp8e5m2,
  fp8e5m2fnuz,
  fp4e2m1,
  int64,
  int32,
  int16,
  int8,
  int4,
  uint64,
  uint32,
  uint16,
  uint8,
  uint4,
  boolean,
  complex64,
  complex128,
};

[[nodiscard]] std::string_view name_of(DType type);
/// Accepts our names and NumPy's ("float32").
[[nodiscard]] DType parse_dtype(std::string_view name);

[[nodiscard]] int bits_of(DType type);
/// Complex types count as floating point too.
[[nodiscard]] bool is_float(DType type);
/// Returns the scalars in one element, which are 2 for complex types and otherwise 1.
[[nodiscard]] std::size_t scalars_of(DType type);

/// Reads or writes scalar number `index` of a packed array. Writing rounds to nearest and saturates
/// where the type has no infinity.
[[nodiscard]] double read_scalar(DType type, const std::byte* data, std::size_t index);
void write_scalar(DType type, std::byte* data, std::size_t index, double value);

}  // namespace infermeter
