#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace infermeter {

/// Replaces control characters and broken UTF-8, so that the text cannot steer a terminal.
[[nodiscard]] std::string printable(std::string_view text);
/// Counts the columns that printable text takes. Chinese characters take two.
[[nodiscard]] std::size_t display_width(std::string_view text);
/// Cuts printable text to `width` columns, ending it with "..." if that was needed.
[[nodiscard]] std::string ellipsize(std::string_view text, std::size_t width);
/// Breaks `text` at spaces to fit `width`. It follows `lead`, and later lines are indented as far.
[[nodiscard]] std::string wrap(std::string_view lead, std::string_view text, std::size_t width);

}  // namespace infermeter
