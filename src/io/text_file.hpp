#pragma once

#include <string>
#include <string_view>

namespace infermeter {

struct DecodedText {
  std::string text;  ///< UTF-8 with "\n" between lines and no byte-order mark.
  std::string encoding;
};

/// Reads UTF-8, UTF-16, UTF-32 or GB18030, whichever `bytes` are, unless `encoding` names one.
[[nodiscard]] DecodedText decode_text(std::string_view bytes, const std::string& encoding,
                                      const std::string& path);

/// `text` without white space at its ends, Unicode's included.
[[nodiscard]] std::string_view strip(std::string_view text);

}  // namespace infermeter
