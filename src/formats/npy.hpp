#pragma once

#include <string>
#include <string_view>

#include "model/tensor.hpp"
#include "plan/input_source.hpp"

namespace infermeter {

/// Reads NumPy's format, versions 1 to 3, in either byte order and either axis order.
[[nodiscard]] Tensor parse_npy(std::string_view bytes, const std::string& path);
[[nodiscard]] Tensor read_npy(const std::string& path);
/// Checks the file's header and length, and leaves its rows on disk until they are read.
[[nodiscard]] InputSource open_npy(const std::string& path);

}  // namespace infermeter
