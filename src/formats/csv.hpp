#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

struct CsvHeader {
  char delimiter = ',';
  std::size_t line = 1;
  std::vector<std::string> headings;
  std::size_t column = 0;  ///< This column has the heading that was looked for.
};

/// Finds the row that has `heading` for a cell, and whichever of `delimiters` makes it one. Titles
/// above it are passed over.
[[nodiscard]] std::optional<CsvHeader> find_csv_header(std::string_view text,
                                                       std::string_view heading,
                                                       std::string_view delimiters = ",;\t|");

/// Returns the first row, if the table has only one column.
[[nodiscard]] std::optional<CsvHeader> lone_csv_header(std::string_view text);

/// Tells whether `delimiter` splits most of the first rows.
[[nodiscard]] bool has_csv_columns(std::string_view text, char delimiter);

/// Returns the column with this heading, in any case. Refuses a heading that stands twice.
[[nodiscard]] std::optional<std::size_t> find_csv_column(const CsvHeader& header,
                                                         std::string_view heading,
                                                         const std::string& path);

using TakeRow = std::function<void(std::span<const std::string> cells, std::size_t line)>;

/// Gives `take` each row that has text in the header's column. Returns a sentence for each kind of
/// row that was left out or may have been meant otherwise.
[[nodiscard]] std::vector<std::string> read_csv_column(std::string_view text,
                                                       const CsvHeader& header,
                                                       const std::string& path,
                                                       const TakeRow& take);

}  // namespace infermeter
