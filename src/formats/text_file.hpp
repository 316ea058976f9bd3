#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/uncopyable.hpp"
#include "sys/files.hpp"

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

/// The bytes of a file of prompts, of data or of a trace.
class FileOrPipe {
 public:
  /// `what` names the file in messages.
  FileOrPipe(const std::string& path, std::string_view what);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  /// Stops counting what was read from a file as this process's memory.
  void drop_pages() const;

 private:
  std::optional<MappedFile> file_;
  std::string_view bytes_;
};

/// The text in those bytes: unpacked, decoded and without a code fence. It may refer to them.
class TextFile : Uncopyable {
 public:
  TextFile(std::string_view bytes, const std::string& encoding, const std::string& path);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] const std::string& encoding() const { return decoded_.encoding; }

 private:
  DecodedText decoded_;
  std::string_view text_;
};

/// Removes the Markdown fence that `text` was copied with. Its lines keep their numbers.
[[nodiscard]] std::string_view without_code_fence(std::string_view text);

/// Removes white space, Unicode's included, from both ends.
[[nodiscard]] std::string_view strip(std::string_view text);

}  // namespace infermeter
