#include "report/tables/sheet.hpp"

#include <algorithm>

#include "report/render/terminal_text.hpp"

namespace infermeter {

bool Sheet::Column::numeric() const {
  return std::ranges::all_of(cells, [](const std::string& cell) {
    return cell.empty() || cell.starts_with("≥") ||
           (cell[0] >= '0' && cell[0] <= '9' && cell.size() < 18);
  });
}

Sheet::Sheet(std::string title, std::initializer_list<const char*> headings)
    : title_(std::move(title)) {
  for (const char* heading : headings) columns_.push_back({heading, {}});
}

void Sheet::add_row() {
  ++rows_;
  for (Column& column : columns_) {
    if (!column.cells.empty()) column.cells.emplace_back();
  }
}

void Sheet::set(std::string_view heading, std::string_view text) {
  if (text.empty()) return;
  auto column = std::ranges::find(columns_, heading, &Column::heading);
  if (column == columns_.end()) column = columns_.insert(column, {std::string(heading), {}});
  column->cells.resize(rows_);
  column->cells.back() = printable(text);
}

std::vector<const Sheet::Column*> Sheet::columns() const {
  std::vector<const Column*> filled;
  for (const Column& column : columns_) {
    if (!column.cells.empty()) filled.push_back(&column);
  }
  return filled;
}

}  // namespace infermeter
