#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/tensor.hpp"

namespace infermeter {

/// Decodes a PNG or JPEG file to bytes of the shape 1 x height x width x 3, if it is a sound one.
[[nodiscard]] std::optional<Tensor> decode_picture(std::string_view bytes);

/// Returns a PNG file of such a picture, made smaller if a side is longer than `longest_side`.
[[nodiscard]] std::string encode_thumbnail(const Tensor& picture, std::int64_t longest_side);

}  // namespace infermeter
