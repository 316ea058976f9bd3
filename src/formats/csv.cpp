#include "formats/csv.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/text_file.hpp"

namespace infermeter {
namespace {

constexpr int rows_searched = 50;

std::size_t filled_cells(const std::vector<std::string>& cells) {
  return static_cast<std::size_t>(
      std::ranges::count_if(cells, [](auto& cell) { return !strip(cell).empty(); }));
}

struct CsvRow {
  std::vector<std::string> cells;
  std::string_view text;
  std::size_t line = 0;
  std::size_t last_line = 0;
  /// A quote opens a cell and does not close it. It was then read as text.
  bool stray_quote = false;
};

/// Reads RFC 4180, also as people type it: a quote that does not enclose a whole cell is just text.
class CsvReader {
 public:
  CsvReader(std::string_view text, char delimiter) : rest_(text), ends_{delimiter, '\n'} {}

  [[nodiscard]] bool done() const { return rest_.empty(); }

  /// A row with too many cells is cut after the first extra one.
  CsvRow next() {
    CsvRow row{{}, rest_, line_};
    for (bool last = false; !last && row.cells.size() <= limits::csv_columns;) {
      row.cells.push_back(read_cell(row));
      last = !rest_.starts_with(ends_[0]);
      rest_.remove_prefix(rest_.empty() ? 0 : 1);
    }
    row.text.remove_suffix(rest_.size());
    row.last_line = line_++;
    return row;
  }

 private:
  [[nodiscard]] std::size_t cell_end(std::size_t from) const {
    return std::min(rest_.find_first_of(ends_.data(), from, ends_.size()), rest_.size());
  }

  [[nodiscard]] std::size_t closing_quote(std::size_t open) const {
    auto at = rest_.find('"', open + 1);
    while (at != std::string_view::npos && rest_.substr(at).starts_with("\"\""))
      at = rest_.find('"', at + 2);
    return at;
  }

  std::string consume(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    line_ += static_cast<std::size_t>(std::ranges::count(taken, '\n'));
    return std::string(taken);
  }

  std::string read_cell(CsvRow& row) {
    const auto open = rest_.find_first_not_of(' ');
    if (open == std::string_view::npos || rest_[open] != '"') return consume(cell_end(0));
    if (const auto close = closing_quote(open); close != std::string_view::npos) {
      const std::string_view inside = rest_.substr(open + 1, close - open - 1);
      const std::size_t end = cell_end(close);
      if (strip(rest_.substr(close + 1, end - close - 1)).empty()) {
        consume(end);
        return replace_all(inside, "\"\"", "\"");
      }
      // The cell only starts with a quotation, as in: "Open" on a sign.
      if (inside.find_first_of("\t\n") == std::string_view::npos) return consume(end);
    }
    row.stray_quote = true;
    return consume(cell_end(0));
  }

  std::string_view rest_;
  std::array<char, 2> ends_;
  std::size_t line_ = 1;
};

/// Returns the first rows that are not blank.
std::vector<CsvRow> first_rows(std::string_view text, char delimiter) {
  std::vector<CsvRow> rows;
  CsvReader reader(text, delimiter);
  for (int i = 0; i < rows_searched && !reader.done(); ++i) {
    if (CsvRow row = reader.next(); filled_cells(row.cells) > 0) rows.push_back(std::move(row));
  }
  return rows;
}

bool same_heading(std::string_view a, std::string_view b) {
  return strip(a).size() == strip(b).size() && lower(strip(a)) == lower(strip(b));
}

/// A title can hold the heading's word too. It then stands alone at the left, or in a narrower row.
bool is_title_above(const CsvHeader& first, const CsvRow& later) {
  return filled_cells(later.cells) > filled_cells(first.headings) &&
         (later.cells.size() > first.headings.size() ||
          (first.column == 0 && filled_cells(first.headings) == 1));
}

/// Tells whether each line of a row would be a whole row without the quotes. Only tabs show that,
/// since prose holds commas, and has tabs only at the starts of its lines.
bool swallows_rows(const CsvRow& row, const CsvHeader& header) {
  if (header.delimiter != '\t' || row.last_line == row.line || contains(row.text, "\n\t"))
    return false;
  std::ptrdiff_t tabs = 0;
  for (std::string_view rest = row.text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    tabs = std::ranges::count(line, '\t');
    if (!line.empty() && tabs + 1 != std::ssize(header.headings)) return false;
  }
  return tabs > 0;
}

/// Counts the rows that are odd in one way.
struct OddRows {
  std::string remark;
  std::size_t count = 0;
  std::size_t first_line = 0;

  void add(const CsvRow& row) { first_line = count++ == 0 ? row.line : first_line; }
  [[nodiscard]] std::string note(const std::string& path) const {
    return fmt::format("'{}', line {}{}: {}", path, first_line,
                       count > 1 ? fmt::format(" and {} more", count - 1) : "", remark);
  }
};

void require_sound(const CsvRow& row, const CsvHeader& header, const std::string& path) {
  if (row.cells.size() > limits::csv_columns)
    reject("'{}', line {}: more than {} cells", path, row.line, limits::csv_columns);
  if (row.stray_quote || swallows_rows(row, header)) {
    reject(
        "'{}', line {}: a quote opens a cell and is never closed in its row; put quotes around the "
        "whole cell, and double those inside it",
        path, row.line);
  }
}

}  // namespace

std::optional<CsvHeader> find_csv_header(std::string_view text, std::string_view heading,
                                         std::string_view delimiters) {
  // The delimiter that splits the heading's row the most wins, and the first one wins a tie.
  std::optional<CsvHeader> best;
  for (const char delimiter : delimiters) {
    std::optional<CsvHeader> header;
    for (const CsvRow& row : first_rows(text, delimiter)) {
      const auto found = std::ranges::find_if(
          row.cells, [&](const std::string& cell) { return same_heading(cell, heading); });
      if (found != row.cells.end() && (!header || is_title_above(*header, row)))
        header = {delimiter, row.line, row.cells,
                  static_cast<std::size_t>(found - row.cells.begin())};
    }
    if (header && (!best || header->headings.size() > best->headings.size())) best = header;
  }
  return best;
}

bool has_csv_columns(std::string_view text, char delimiter) {
  const std::vector<CsvRow> rows = first_rows(text, delimiter);
  const auto is_split = [](const CsvRow& row) { return filled_cells(row.cells) > 1; };
  return 2 * std::ranges::count_if(rows, is_split) > std::ssize(rows);
}

std::optional<CsvHeader> lone_csv_header(std::string_view text) {
  for (const char delimiter : {';', '\t', '|', ','}) {
    const std::vector<CsvRow> rows = first_rows(text, delimiter);
    if (rows.empty() || filled_cells(rows[0].cells) > 1 || has_csv_columns(text, delimiter)) break;
    if (delimiter == ',' && !strip(rows[0].cells[0]).empty())
      return CsvHeader{delimiter, rows[0].line, rows[0].cells};
  }
  return std::nullopt;
}

std::optional<std::size_t> find_csv_column(const CsvHeader& header, std::string_view heading,
                                           const std::string& path) {
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < header.headings.size(); ++i) {
    if (same_heading(header.headings[i], heading) && std::exchange(found, i))
      reject("'{}' has more than one column '{}'", path, heading);
  }
  return found;
}

std::vector<std::string> read_csv_column(std::string_view text, const CsvHeader& header,
                                         const std::string& path, const TakeRow& take) {
  const std::vector<std::string>& headings = header.headings;
  const std::string_view heading = strip(headings[header.column]);
  std::ignore = find_csv_column(header, heading, path);
  std::size_t named = headings.size();
  while (named > 0 && strip(headings[named - 1]).empty()) --named;

  OddRows above{fmt::format("passed over, since the header is line {}", header.line)};
  OddRows blank{fmt::format("left out, since there is nothing under '{}'", heading)};
  OddRows short_rows{"fewer cells than headings; check that none is missing before the text"};
  OddRows long_rows{
      "quotes join this line and those after it into one row; if they are part of the "
      "text, put quotes around the whole cell and double those inside it"};
  OddRows whole{"taken whole, commas included, since there is only one heading"};
  for (CsvReader reader(text, header.delimiter); !reader.done();) {
    CsvRow row = reader.next();
    std::vector<std::string>& cells = row.cells;
    if (row.line >= header.line) require_sound(row, header, path);
    if (filled_cells(cells) == 0) continue;
    if (row.line < header.line) above.add(row);
    // Files that were joined repeat their header.
    if (row.line <= header.line || std::ranges::equal(cells, headings, same_heading)) continue;
    while (cells.size() > headings.size() && strip(cells.back()).empty()) cells.pop_back();
    if (cells.size() > headings.size() && headings.size() == 1 && !row.text.starts_with('"')) {
      whole.add(row);
      cells = {std::string(row.text)};
    }
    if (cells.size() > headings.size()) {
      reject(
          "'{}', line {}: {} cells under {} headings; put quotes around text that holds the "
          "delimiter",
          path, row.line, cells.size(), headings.size());
    }
    if (row.last_line > row.line) long_rows.add(row);
    if (header.column >= cells.size() || strip(cells[header.column]).empty()) {
      blank.add(row);
      continue;
    }
    if (cells.size() < named) short_rows.add(row);
    take(cells, row.line);
  }
  std::vector<std::string> notes;
  for (const OddRows* rows : {&above, &blank, &short_rows, &long_rows, &whole}) {
    if (rows->count > 0) notes.push_back(rows->note(path));
  }
  return notes;
}

}  // namespace infermeter
