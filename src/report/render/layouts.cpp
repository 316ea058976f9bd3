#include "report/render/layouts.hpp"

#include <algorithm>

#include "report/phrases.hpp"
#include "report/render/markup.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {

bool PrintableColumn::is_numeric() const {
  return std::ranges::all_of(cells, [](const std::string& cell) {
    return cell.empty() || cell.starts_with("≥") ||
           (cell[0] >= '0' && cell[0] <= '9' && cell.size() < 18);
  });
}

std::vector<PrintableColumn> filled_columns(const Table& table, std::size_t first) {
  std::vector<PrintableColumn> filled;
  for (std::size_t i = first; i < table.columns.size(); ++i) {
    if (std::ranges::all_of(table.rows, [&](auto& row) { return row.cells.at(i).empty(); }))
      continue;
    filled.push_back({printable(table.columns[i].heading), table.columns[i].align});
    for (const Table::Row& row : table.rows)
      filled.back().cells.push_back(printable(row.cells.at(i)));
  }
  return filled;
}

std::string markdown_layout(const Table& table) {
  const std::vector<PrintableColumn> shown = filled_columns(table);
  if (shown.empty()) return {};
  const auto line = [&](auto cell_of) {
    std::string text = "|";
    for (const PrintableColumn& column : shown) text += " " + cell_of(column) + " |";
    return text + '\n';
  };
  std::string text =
      line([](auto& column) { return escape_markdown(column.heading); }) +
      line([](auto& column) { return std::string(column.is_numeric() ? "---:" : "---"); });
  for (std::size_t i = 0; i < table.rows.size(); ++i)
    text += line([&](auto& column) { return escape_markdown(column.cells[i]); });
  text += '\n';
  constexpr std::size_t most_in_view = 40;
  if (table.rows.size() > most_in_view)
    text = fold_markdown(counted(table.rows.size(), "row"), text);
  return (table.title.empty() ? "" : "**" + table.title + "**\n\n") + text;
}

std::string csv_layout(const Table& table) {
  std::vector<std::string> fields;
  for (const Table::Column& column : table.columns) fields.push_back(escape_csv(column.heading));
  std::string text = join(fields, ",") + '\n';
  for (const Table::Row& row : table.rows) {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const std::string& cell = row.cells.at(i);
      fields[i] =
          table.columns[i].align == Align::right && to_number(cell) ? cell : escape_csv(cell);
    }
    text += join(fields, ",") + '\n';
  }
  return text;
}

}  // namespace infermeter
