#pragma once

#include <string>
#include <string_view>

#include "model/tensor.hpp"

namespace infermeter {

/// Reads NumPy's format, versions 1 to 3, in either byte order and either axis order.
[[nodiscard]] Tensor parse_npy(std::string_view bytes, const std::string& path);
[[nodiscard]] Tensor read_npy(const std::string& path);

}  // namespace infermeter
