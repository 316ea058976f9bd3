#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace infermeter::load {

[[nodiscard]] std::string encode_base64(std::string_view bytes);
/// `digits` holds no padding and nothing but base64's 64 characters.
[[nodiscard]] std::string decode_base64(std::string_view digits);
/// Returns how many of the first characters of `text` are among those 64.
[[nodiscard]] std::size_t count_base64_digits(std::string_view text);

}  // namespace infermeter::load
