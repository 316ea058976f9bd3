#pragma once

#include <string>
#include <variant>
#include <vector>

// These values hold what a report says. Their text is raw, and report/render/ makes it safe.
namespace infermeter {

/// Markdown and the page do not read this, and align a column by what its cells hold.
enum class Align : bool { left, right };

/// A figure that was not measured is an empty cell. Only CSV shows a column that is all empty.
struct Table {
  struct Column {
    std::string heading;
    Align align = Align::right;
  };
  struct Row {
    std::vector<std::string> cells;  ///< The first names the row, and each column has one.
    std::string remark = {};         ///< The terminal shows this in place of the row's figures.
  };

  std::string title;
  std::vector<Column> columns;
  std::vector<Row> rows;

  void add_row(std::vector<std::string> cells) { rows.push_back({std::move(cells)}); }
};

/// A line of text follows its `lead`, which is an indent or a word such as "note: ".
struct Line {
  enum class IfLong : char { wrap, cut, keep };

  std::string lead;
  std::string text;
  IfLong if_long = IfLong::wrap;
};

/// A blank line stands between two paragraphs, and none between the parts of one.
using Paragraph = std::vector<std::variant<Line, Table>>;
using Paragraphs = std::vector<Paragraph>;

}  // namespace infermeter
