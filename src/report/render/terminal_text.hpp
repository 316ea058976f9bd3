#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

/// `text` with control characters and broken UTF-8 replaced, so that it cannot steer a terminal.
[[nodiscard]] std::string printable(std::string_view text);
/// The columns that printable text takes; Chinese characters take two.
[[nodiscard]] std::size_t display_width(std::string_view text);
/// Cuts printable text to `width` columns, ending it with "..." if that was needed.
[[nodiscard]] std::string ellipsize(std::string_view text, std::size_t width);
/// `lead`, then `text` broken at spaces to fit `width`, with later lines indented as far as `lead`.
[[nodiscard]] std::string wrap(std::string_view lead, std::string_view text, std::size_t width);

/// Aligned columns. The first holds the names of the rows.
class TextTable {
 public:
  enum class Align : bool { left, right };

  /// Cells are filled in by row and heading; a column with no cell is left out.
  void add_column(std::string heading, Align align = Align::right);
  void add_row(std::string_view name);
  /// Sets a cell of the last row.
  void set(std::string_view heading, std::string_view text);
  /// Text that stands in the last row in place of cells.
  void set_remark(std::string_view text);

  /// Columns that do not fit in `width` continue in another block below.
  [[nodiscard]] std::string render(std::size_t width) const;

 private:
  struct Column {
    std::string heading;
    Align align;
    std::size_t width = 0;
  };
  struct Row {
    std::string name;
    std::vector<std::string> cells;
    std::string remark;
  };

  [[nodiscard]] std::string render_block(const std::vector<std::size_t>& columns,
                                         std::size_t name_width, std::size_t width,
                                         bool with_remarks) const;

  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

}  // namespace infermeter
