#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "report/tables/table.hpp"

// These functions lay out any table. The page's layout needs JSON, and is in html/page.cpp.
namespace infermeter {

/// Aligns the columns. Those that do not fit in `width` continue in another table below.
[[nodiscard]] std::string terminal_layout(const Table& table, std::size_t width);
[[nodiscard]] std::string terminal_layout(const Paragraphs& paragraphs, std::size_t width);
/// Folds a long table away, and gives nothing for an empty one.
[[nodiscard]] std::string markdown_layout(const Table& table);
/// Escapes every cell but the numbers in columns of figures, which are those aligned to the right.
/// A minus sign would otherwise be taken for a formula and turn the number into text.
[[nodiscard]] std::string csv_layout(const Table& table);

struct PrintableColumn {
  std::string heading;
  Align align;
  std::vector<std::string> cells;

  /// Tells whether every cell that is filled is a figure.
  [[nodiscard]] bool is_numeric() const;
};

/// Returns the columns, from `first` on, in which some cell is filled.
[[nodiscard]] std::vector<PrintableColumn> filled_columns(const Table& table,
                                                          std::size_t first = 0);

}  // namespace infermeter
