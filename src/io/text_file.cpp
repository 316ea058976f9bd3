#include "io/text_file.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"

namespace infermeter {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Gives nothing unless all of `bytes` is valid.
std::optional<std::string> convert(std::string_view bytes, const std::string& encoding) {
  // By way of UTF-32 for UTF-8 itself, which some C libraries would otherwise only copy.
  const bool validating = encoding == "UTF-8";
  iconv_t opened = ::iconv_open(validating ? "UTF-32LE" : "UTF-8", encoding.c_str());
  if (std::bit_cast<std::intptr_t>(opened) == -1)
    reject("unknown encoding '{}'; `iconv -l` lists them", encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, ::iconv_close);
  std::string text;
  std::array<char, 1U << 16U> block{};
  char* from = const_cast<char*>(bytes.data());  // iconv does not write to it
  for (std::size_t left = bytes.size(); left > 0;) {
    char* to = block.data();
    std::size_t room = block.size();
    if (::iconv(opened, &from, &left, &to, &room) == static_cast<std::size_t>(-1) && errno != E2BIG)
      return std::nullopt;
    if (!validating) text.append(block.data(), to);
  }
  return validating ? std::string(bytes) : text;
}

std::vector<std::string> plausible_encodings(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return {"UTF-32LE"};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return {"UTF-32BE"};
  if (bytes.starts_with("\xFF\xFE")) return {"UTF-16LE"};
  if (bytes.starts_with("\xFE\xFF")) return {"UTF-16BE"};
  if (bytes.starts_with(byte_order_mark)) return {"UTF-8"};
  // Without a mark, UTF-16 shows in the zero half of its ASCII characters.
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros.at(i % 2) += bytes[i] == 0 ? 1U : 0U;
  const std::size_t all_zeros = zeros[0] + zeros[1];
  const bool stray = 10 * all_zeros < bytes.size() && convert(bytes, "UTF-8");
  if (all_zeros > 0 && !stray) return {zeros[1] >= zeros[0] ? "UTF-16LE" : "UTF-16BE"};
  return {"UTF-8", "GB18030"};
}

/// Western text in a one-byte code page can be valid GB18030 by accident: an accented letter and
/// the plain one after it then read as one rare character. Real Chinese is mostly pairs of high
/// bytes.
bool looks_chinese(std::string_view bytes) {
  int balance = 0;
  for (std::size_t i = 0; i + 1 < bytes.size(); ++i) {
    if (static_cast<unsigned char>(bytes[i]) < 0x80) continue;
    const auto second = static_cast<unsigned char>(bytes[++i]);
    balance += second >= 0x40 && second < 0x80 ? -1 : 1;
  }
  return balance > 0;
}

std::string normalize_lines(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    // Files that were joined carry marks at the starts of later lines too.
    if ((result.empty() || result.back() == '\n') && text.substr(i).starts_with(byte_order_mark)) {
      i += byte_order_mark.size() - 1;
    } else if (text[i] != '\r') {
      result += text[i];
    } else if (!text.substr(i).starts_with("\r\n") && !text.substr(i).starts_with("\r\r\n")) {
      result += '\n';
    }
  }
  if (result.ends_with('\x1A')) result.pop_back();  // DOS's end of file
  return result;
}

}  // namespace

DecodedText decode_text(std::string_view bytes, const std::string& encoding,
                        const std::string& path) {
  for (const std::string& name :
       encoding.empty() ? plausible_encodings(bytes) : std::vector{encoding}) {
    const auto text = convert(bytes, name);
    if (!text || contains(*text, "\0"sv) ||
        (encoding.empty() && name == "GB18030" && !looks_chinese(bytes)))
      continue;
    return {normalize_lines(*text), name};
  }
  if (const auto zero = bytes.find('\0');
      zero != std::string_view::npos && convert(bytes, "UTF-8")) {
    reject("'{}', line {}, holds a NUL byte, which is not text", path,
           std::ranges::count(bytes.substr(0, zero), '\n') + 1);
  }
  if (!encoding.empty()) reject("'{}' is not valid {} text", path, encoding);
  reject(
      "'{}' is not UTF-8, UTF-16 or GB18030 text; name its encoding, as in --encoding windows-1252",
      path);
}

std::string_view strip(std::string_view text) {
  static constexpr std::array blanks{" "sv,  "\t"sv,     "\n"sv,     "\r"sv,     "\f"sv,
                                     "\v"sv, "\u00A0"sv, "\u2003"sv, "\u202F"sv, "\u3000"sv};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

}  // namespace infermeter
