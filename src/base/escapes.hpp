#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

struct Unescaped {
  std::string text;
  /// These are the offsets that the bytes of `text` came from, and lastly the original's size.
  std::vector<std::size_t> origins;
};

/// Undoes one level of the escapes of JSON, URLs and HTML, wherever they stand and however they are
/// mixed. What is no escape stays as it is.
[[nodiscard]] Unescaped undo_escapes(std::string_view text);

}  // namespace infermeter
