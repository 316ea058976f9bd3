#include "report/render/terminal_text.hpp"

#include <algorithm>

#include <utf8proc.h>

#include "base/text.hpp"

namespace infermeter {
namespace {

constexpr std::size_t gap = 2;
/// Names longer than this get a line of their own when the table would not fit otherwise.
constexpr std::size_t least_name_width = 12;

struct Character {
  std::size_t bytes;
  utf8proc_int32_t code;  // negative when the bytes are not UTF-8
};

Character first_character(std::string_view text) {
  utf8proc_int32_t code = -1;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     std::ssize(text), &code);
  return {size > 0 ? static_cast<std::size_t>(size) : 1, code};
}

/// The longest start of `text` that fits in `width` columns.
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

std::string padding(std::string_view text, std::size_t width) {
  std::string spaces(width - std::min(width, display_width(text)), ' ');
  return spaces;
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

void TextTable::add_column(std::string heading, Align align) {
  columns_.push_back({std::move(heading), align});
}

void TextTable::add_row(std::string_view name) {
  rows_.push_back({printable(name), std::vector<std::string>(columns_.size()), {}});
}

void TextTable::set(std::string_view heading, std::string_view text) {
  const auto column = std::ranges::find(columns_, heading, &Column::heading);
  std::string& cell = rows_.back().cells.at(static_cast<std::size_t>(column - columns_.begin()));
  cell = printable(text);
  if (!cell.empty())
    column->width = std::max({column->width, display_width(cell), display_width(heading)});
}

void TextTable::set_remark(std::string_view text) { rows_.back().remark = text; }

std::string TextTable::render(std::size_t width) const {
  std::size_t name_width = 0;
  for (const Row& row : rows_) name_width = std::max(name_width, display_width(row.name));
  if (std::ranges::any_of(rows_, [](const Row& row) { return !row.remark.empty(); })) {
    name_width = std::min(name_width, width / 3);
  }
  std::size_t cells_width = 0;
  for (const Column& column : columns_) cells_width += column.width > 0 ? gap + column.width : 0;
  if (gap + name_width + cells_width > width) {
    const bool fits_with_short_names = gap + least_name_width + cells_width <= width;
    name_width =
        std::min(name_width, fits_with_short_names ? width - gap - cells_width : width / 3);
  }

  std::vector<std::vector<std::size_t>> blocks(1);
  std::size_t used = gap + name_width;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].width == 0) continue;
    if (used + gap + columns_[i].width > width && !blocks.back().empty()) {
      blocks.emplace_back();
      used = gap + name_width;
    }
    used += gap + columns_[i].width;
    blocks.back().push_back(i);
  }
  std::string text;
  for (const auto& block : blocks) {
    text += (text.empty() ? "" : "\n") + render_block(block, name_width, width, text.empty());
  }
  return text;
}

std::string TextTable::render_block(const std::vector<std::size_t>& columns, std::size_t name_width,
                                    std::size_t width, bool with_remarks) const {
  const std::string margin(gap, ' ');
  const auto line = [&](const std::string& start, auto cell_of) {
    std::string text = start;
    for (const std::size_t i : columns) {
      const std::string cell = cell_of(i);
      const std::string spaces = padding(cell, columns_[i].width);
      text += margin + (columns_[i].align == Align::right ? spaces + cell : cell + spaces);
    }
    return text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
  };
  const std::string blank = margin + std::string(name_width, ' ');
  std::string text;
  if (!columns.empty())
    text = line(blank, [&](std::size_t i) { return printable(columns_[i].heading); });
  for (const Row& row : rows_) {
    const bool remark = with_remarks && !row.remark.empty();
    if (!remark && std::ranges::all_of(columns, [&](auto i) { return row.cells[i].empty(); }))
      continue;
    std::string start = margin + row.name + padding(row.name, name_width);
    if (display_width(row.name) > name_width) {
      text += wrap(margin, row.name, width);
      start = blank;
    }
    text += remark ? wrap(start + margin, row.remark, width)
                   : line(start, [&](std::size_t i) { return row.cells[i]; });
  }
  return text;
}

}  // namespace infermeter
