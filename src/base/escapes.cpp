#include "base/escapes.hpp"

#include <array>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>

#include <utf8proc.h>

namespace infermeter {
namespace {

struct Escape {
  std::size_t length;
  std::string meaning;
};

std::optional<std::uint32_t> escaped_number(std::string_view digits, int base) {
  std::uint32_t number = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), end, number, base);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

/// Reads the number that `digits` hexadecimal digits spell, if `text` starts with `mark` and those.
std::optional<std::uint32_t> hex_after(std::string_view text, std::string_view mark,
                                       std::size_t digits) {
  if (!text.starts_with(mark) || text.size() < mark.size() + digits) return std::nullopt;
  return escaped_number(text.substr(mark.size(), digits), 16);
}

Escape escaped_character(std::size_t length, std::uint32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  return {length, size > 0 ? std::string(bytes.begin(), bytes.begin() + size) : "?"};
}

std::optional<Escape> escape_at(std::string_view text) {
  if (text[0] != '%' && text[0] != '\\' && text[0] != '&') return std::nullopt;
  if (const auto byte = hex_after(text, "%", 2)) return Escape{3, {static_cast<char>(*byte)}};
  if (const auto unit = hex_after(text, "\\u", 4)) {
    const std::uint32_t low = hex_after(text.substr(6), "\\u", 4).value_or(0);
    if (*unit >> 10U != 0x36 || low >> 10U != 0x37) return escaped_character(6, *unit);
    return escaped_character(12, 0x10000 + ((*unit & 0x3FFU) << 10U) + (low & 0x3FFU));
  }
  if (const auto end = text.substr(0, 10).find(';');
      text.starts_with("&#") && end != std::string_view::npos) {
    const auto number = text[2] == 'x' ? escaped_number(text.substr(3, end - 3), 16)
                                       : escaped_number(text.substr(2, end - 2), 10);
    if (number) return escaped_character(end + 1, *number);
  }
  static const std::map<std::string_view, char> named{
      {"\\\\", '\\'}, {"\\\"", '"'},  {"\\'", '\''}, {"\\/", '/'},  {"\\n", '\n'},
      {"\\t", '\t'},  {"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}};
  for (const auto& [spelling, meaning] : named) {
    if (text.starts_with(spelling)) return Escape{spelling.size(), {meaning}};
  }
  return std::nullopt;
}

}  // namespace

Unescaped undo_escapes(std::string_view text) {
  Unescaped plain;
  for (std::size_t at = 0; at < text.size();) {
    const Escape escape = escape_at(text.substr(at)).value_or(Escape{1, {text[at]}});
    plain.text += escape.meaning;
    plain.origins.resize(plain.text.size(), at);
    at += escape.length;
  }
  plain.origins.push_back(text.size());
  return plain;
}

}  // namespace infermeter
