#pragma once

#include <string>
#include <string_view>

// The escapes turn any bytes into what a reader of each language takes for text and nothing else.
namespace infermeter {

/// Escapes the content and the quoted attributes of XML and HTML.
[[nodiscard]] std::string escape_xml(std::string_view text);
/// Escapes a paragraph or a table's cell, with GitHub's extensions in mind.
[[nodiscard]] std::string escape_markdown(std::string_view text);
/// Makes one field printable, with spaces for tabs and line breaks. It is quoted if need be, and a
/// spreadsheet is kept from running it as a formula.
[[nodiscard]] std::string escape_csv(std::string_view text);

/// Hides Markdown behind a line that opens it. Neither argument is escaped.
[[nodiscard]] std::string fold_markdown(std::string_view summary, std::string_view body);

}  // namespace infermeter
