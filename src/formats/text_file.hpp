#pragma once

#include <string>
#include <string_view>

namespace infermeter {

struct DecodedText {
  std::string text;  ///< UTF-8 with "\n" between lines and no byte-order mark.
  std::string encoding;
};

/// Guesses the encoding, unless `encoding` names it as iconv or Python would.
[[nodiscard]] DecodedText decode_text(std::string_view bytes, const std::string& encoding,
                                      const std::string& path);

/// `text` without the Markdown fence that it was copied with. Its lines keep their numbers.
[[nodiscard]] std::string_view without_code_fence(std::string_view text);

/// `text` without white space at its ends, Unicode's included.
[[nodiscard]] std::string_view strip(std::string_view text);

}  // namespace infermeter
