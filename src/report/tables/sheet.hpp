#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

/// A table of printable text, for Markdown and HTML to lay out. Cells are set by heading.
class Sheet {
 public:
  struct Column {
    std::string heading;
    std::vector<std::string> cells;
    /// Whether every cell that is filled starts with a digit.
    [[nodiscard]] bool numeric() const;
  };

  /// `headings` fixes the order of the columns; others are added after them as they are set.
  Sheet(std::string title, std::initializer_list<const char*> headings);

  void add_row();
  /// Sets a cell of the last row.
  void set(std::string_view heading, std::string_view text);

  [[nodiscard]] const std::string& title() const { return title_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }
  /// The columns in which something was set.
  [[nodiscard]] std::vector<const Column*> columns() const;

 private:
  std::string title_;
  std::vector<Column> columns_;
  std::size_t rows_ = 0;
};

}  // namespace infermeter
