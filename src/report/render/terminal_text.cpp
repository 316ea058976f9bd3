#include "report/render/terminal_text.hpp"

#include <algorithm>

#include <utf8proc.h>

#include "base/text.hpp"

namespace infermeter {
namespace {

struct Character {
  std::size_t bytes;
  utf8proc_int32_t code;  ///< This is negative if the bytes are not UTF-8.
};

Character first_character(std::string_view text) {
  utf8proc_int32_t code = -1;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     std::ssize(text), &code);
  return {size > 0 ? static_cast<std::size_t>(size) : 1, code};
}

/// Returns the longest start of `text` that fits in `width` columns.
std::string_view fitting(std::string_view text, std::size_t width) {
  std::size_t end = 0;
  for (std::size_t used = 0; end < text.size();) {
    const auto [bytes, code] = first_character(text.substr(end));
    used += static_cast<std::size_t>(utf8proc_charwidth(code));
    if (used > width) break;
    end += bytes;
  }
  return text.substr(0, end);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [bytes, code] = first_character(text);
    const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    if (code == '\n' || code == '\t' || code == '\r') {
      result += ' ';
    } else if (code < 0 || reorders || utf8proc_category(code) == UTF8PROC_CATEGORY_CC) {
      result += "\uFFFD";
    } else {
      result += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return result;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const auto [bytes, code] = first_character(text);
    width += static_cast<std::size_t>(utf8proc_charwidth(code));
    text.remove_prefix(bytes);
  }
  return width;
}

std::string ellipsize(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) return std::string(text);
  return std::string(fitting(text, std::max<std::size_t>(width, 4) - 3)) + "...";
}

std::string wrap(std::string_view lead, std::string_view text, std::size_t width) {
  const std::size_t indent = display_width(lead);
  const std::size_t room = std::max(width, indent + 20) - indent;
  const std::string clean = printable(text);
  std::string result(lead);
  for (std::string_view rest = trim(clean);;) {
    std::string_view line = fitting(rest, room);
    if (line.size() < rest.size()) {
      if (const auto space = rest.rfind(' ', line.size()); space != std::string_view::npos) {
        line = rest.substr(0, space);
      }
    }
    result += std::string(trim(line)) + '\n';
    rest = trim(rest.substr(line.size()));
    if (rest.empty()) return result;
    result.append(indent, ' ');
  }
}

}  // namespace infermeter
