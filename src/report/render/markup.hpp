#pragma once

#include <string>
#include <string_view>

// Any bytes as text that a reader of each language takes for text and nothing else.
namespace infermeter {

/// For the content and the quoted attributes of XML and HTML.
[[nodiscard]] std::string escape_xml(std::string_view text);
/// For a paragraph or a table's cell, with GitHub's extensions in mind.
[[nodiscard]] std::string escape_markdown(std::string_view text);
/// One field, quoted if need be, that a spreadsheet will not run as a formula.
[[nodiscard]] std::string escape_csv(std::string_view text);

}  // namespace infermeter
