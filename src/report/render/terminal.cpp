#include "report/render/terminal.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "report/renaming.hpp"
#include "report/render/layouts.hpp"
#include "report/render/terminal_text.hpp"
#include "report/tables/paragraphs.hpp"

namespace infermeter {
namespace {

constexpr std::size_t column_gap = 2;
/// Names longer than this get a line of their own when the table would not fit otherwise.
constexpr std::size_t least_name_width = 12;
/// A heading may hold a contender's name, which can be of any length.
constexpr std::size_t most_heading_width = 33;

struct SizedColumn : PrintableColumn {
  std::size_t width = 0;
};

std::string pad(const std::string& text, std::size_t width, Align align) {
  const std::string spaces(width - std::min(width, display_width(text)), ' ');
  return align == Align::right ? spaces + text : text + spaces;
}

std::size_t width_of_names(const Table& table, std::size_t cells_width, std::size_t width) {
  std::size_t widest = 0;
  for (const Table::Row& row : table.rows)
    widest = std::max(widest, display_width(printable(row.cells.at(0))));
  if (std::ranges::any_of(table.rows, [](auto& row) { return !row.remark.empty(); }))
    widest = std::min(widest, width / 3);
  if (column_gap + widest + cells_width <= width) return widest;
  const bool fits_with_short_names = column_gap + least_name_width + cells_width <= width;
  return std::min(widest, fits_with_short_names ? width - column_gap - cells_width : width / 3);
}

/// Lays out the names and `shown`, which are the columns that fit beside them.
std::string lay_out_columns(const Table& table, const std::vector<SizedColumn>& shown,
                            std::size_t name_width, std::size_t width, bool with_remarks) {
  const std::string gap(column_gap, ' ');
  const auto line = [&](std::string text, auto cell_of) {
    for (const SizedColumn& column : shown)
      text += gap + pad(cell_of(column), column.width, column.align);
    return text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
  };
  const std::string blank = gap + std::string(name_width, ' ');
  std::string text = shown.empty() ? "" : line(blank, [](auto& column) { return column.heading; });
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    const Table::Row& row = table.rows[i];
    const bool remark = with_remarks && !row.remark.empty();
    if (!remark &&
        std::ranges::all_of(shown, [&](auto& column) { return column.cells[i].empty(); }))
      continue;
    const std::string name = printable(row.cells.at(0));
    const bool own_line = display_width(name) > name_width;
    if (own_line) text += wrap(gap, name, width);
    const std::string start = own_line ? blank : gap + pad(name, name_width, Align::left);
    text += remark ? wrap(start + gap, row.remark, width)
                   : line(start, [&](auto& column) { return column.cells[i]; });
  }
  return text;
}

std::string terminal_layout(const Line& line, std::size_t width) {
  if (line.if_long == Line::IfLong::wrap) return wrap(line.lead, line.text, width);
  const std::string text = printable(line.lead + line.text);
  return (line.if_long == Line::IfLong::cut ? ellipsize(text, width) : text) + '\n';
}

/// Tells whether every table has each row's figures on one line, beside its name.
bool tables_fit(Paragraphs paragraphs, std::size_t width) {
  for (Paragraph& paragraph : paragraphs) {
    for (auto& part : paragraph) {
      Table* table = std::get_if<Table>(&part);
      if (table == nullptr) continue;
      for (Table::Row& row : table->rows) row.remark.clear();
      if (infermeter::terminal_layout(*table, width) !=
          infermeter::terminal_layout(*table, 10 * width))
        return false;
    }
  }
  return true;
}

}  // namespace

std::string terminal_layout(const Table& table, std::size_t width) {
  std::vector<SizedColumn> sized;
  std::size_t cells_width = 0;
  for (PrintableColumn& filled : filled_columns(table, 1)) {
    SizedColumn column{std::move(filled)};
    column.heading = ellipsize(column.heading, most_heading_width);
    column.width = display_width(column.heading);
    for (const std::string& cell : column.cells)
      column.width = std::max(column.width, display_width(cell));
    cells_width += column_gap + column.width;
    sized.push_back(std::move(column));
  }
  const std::size_t name_width = width_of_names(table, cells_width, width);
  std::vector<std::vector<SizedColumn>> parts(1);
  std::size_t used = column_gap + name_width;
  for (SizedColumn& column : sized) {
    if (used + column_gap + column.width > width && !parts.back().empty()) {
      parts.emplace_back();
      used = column_gap + name_width;
    }
    used += column_gap + column.width;
    parts.back().push_back(std::move(column));
  }
  std::string text;
  for (const auto& part : parts)
    text +=
        (text.empty() ? "" : "\n") + lay_out_columns(table, part, name_width, width, text.empty());
  return text;
}

std::string terminal_layout(const Paragraphs& paragraphs, std::size_t width) {
  std::vector<std::string> texts;
  for (const Paragraph& paragraph : paragraphs) {
    std::string text;
    for (const auto& part : paragraph)
      text += std::visit([&](const auto& item) { return terminal_layout(item, width); }, part);
    if (!text.empty()) texts.push_back(std::move(text));
  }
  return join(texts, "\n");
}

std::string render_tables(const Result& result, std::size_t width) {
  return terminal_layout(result_paragraphs(result), width);
}

std::string render_screen(const Result& result, std::size_t width, bool is_terminal) {
  std::map<std::string, std::vector<std::string>> names_by_entry;
  // The rows of `compare` are cases, which are named after their contenders and share tables.
  const auto is_a_row = [](const CaseResult& one) { return one.kind == CaseKind::compare; };
  const auto entry_of = [&](auto& one) { return is_a_row(one) ? "" : one.entry.value_or(""); };
  for (const CaseResult& one : result.cases) {
    std::vector<std::string>& names = names_by_entry[entry_of(one)];
    is_a_row(one) ? names.push_back(one.name) : gather_names(one, names);
  }
  std::map<std::string, ShortNames> short_by_entry;
  for (const auto& [entry, names] : names_by_entry) {
    if (auto shortened = shorten_names(names)) short_by_entry[entry] = std::move(*shortened);
  }
  if (short_by_entry.empty() || (!is_terminal && tables_fit(result_paragraphs(result), width)))
    return render_tables(result, width);
  Result shown = result;
  for (CaseResult& one : shown.cases) {
    const auto found = short_by_entry.find(entry_of(one));
    if (found == short_by_entry.end()) continue;
    if (is_a_row(one)) {
      one.name = found->second.by_full_name.at(one.name);
    } else {
      rename_contenders(one, found->second.by_full_name);
    }
  }
  std::string legends;
  for (const auto& [entry, names] : short_by_entry)
    legends += wrap("", (entry.empty() ? "" : entry + ": ") + names.legend, width);
  return legends + '\n' + render_tables(shown, width);
}

std::string render_warnings(const Result& result, std::size_t width) {
  std::string text;
  for (const SharedWarning& shared : gather_warnings(result, true))
    text += wrap("note: ", shared.sentence() + " [" + shared.warning->code.word() + "]", width);
  return text;
}

std::string source_heading(Sources sources, const Source& source) {
  if (sources.size() < 2) return {};
  const Result& result = *source.result;
  return wrap("== ", fmt::format("{}  {}  {}", source.label, result.started, hardware_text(result)),
              default_width) +
         "$ " + command_text(result) + "\n\n";
}

}  // namespace infermeter
