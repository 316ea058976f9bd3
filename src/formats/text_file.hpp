#pragma once

#include <string>
#include <string_view>

namespace infermeter {

[[nodiscard]] bool is_gzip(std::string_view bytes);

/// Unpacks every member of a gzip file. Refuses one that is damaged or grows beyond `limit` bytes.
[[nodiscard]] std::string unpack_gzip(std::string_view bytes, std::size_t limit,
                                      const std::string& path);

struct DecodedText {
  std::string text;  ///< It is UTF-8, with "\n" between lines and no byte-order mark.
  std::string encoding;
};

/// Guesses the encoding, unless `encoding` names it as iconv or Python would.
[[nodiscard]] DecodedText decode_text(std::string_view bytes, const std::string& encoding,
                                      const std::string& path);

/// Removes the Markdown fence that `text` was copied with. Its lines keep their numbers.
[[nodiscard]] std::string_view without_code_fence(std::string_view text);

/// Removes white space, Unicode's included, from both ends.
[[nodiscard]] std::string_view strip(std::string_view text);

}  // namespace infermeter
