#include "report/render/markup.hpp"

#include <cctype>

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {

std::string escape_xml(std::string_view text) {
  std::string clean = printable(text);
  // These two characters are printable, yet forbidden in XML.
  for (const char* forbidden : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"})
    clean = replace_all(clean, forbidden, "\uFFFD");
  for (const auto& [markup, entity] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}})
    clean = replace_all(clean, markup, entity);
  return clean;
}

std::string escape_markdown(std::string_view text) {
  const std::string clean(trim(printable(text)));
  const auto alphanumeric = [&](std::size_t i) {
    return i < clean.size() && std::isalnum(static_cast<unsigned char>(clean[i])) != 0;
  };
  const std::size_t after_digits = clean.find_first_not_of("0123456789");
  std::string escaped;
  for (std::size_t i = 0; i < clean.size(); ++i) {
    const char c = clean[i];
    const std::string_view rest = std::string_view(clean).substr(i);
    const bool starts_list =
        i == after_digits && (i == 0 ? c == '-' || c == '+' : rest.starts_with(". ") || c == ')');
    const bool starts_link =
        rest.starts_with("://") || (c == '.' && i >= 3 && lower(clean.substr(i - 3, 3)) == "www");
    const bool emphasizes = c == '_' && (i == 0 || !alphanumeric(i - 1) || !alphanumeric(i + 1));
    // Other brackets are left, so that intervals read well before they are rendered too.
    const bool links = i == 0 ? c == '[' : clean[i - 1] == ']' && (c == '(' || c == '[');
    if (starts_list || starts_link || links || emphasizes ||
        contains("\\`*<>|~#&$", rest.substr(0, 1)))
      escaped += '\\';
    escaped += c;
    // GitHub finds mentions and references after it has undone escapes; a word joiner hides them.
    if ((c == '@' || c == '#') && alphanumeric(i + 1)) escaped += "&#8288;";
  }
  return escaped;
}

std::string escape_csv(std::string_view text) {
  std::string clean = printable(text);
  const std::string_view visible = trim(clean);
  if (text.starts_with('\t') || text.starts_with('\r') ||
      (!visible.empty() && contains("=+-@", visible.substr(0, 1))))
    clean.insert(0, "'");
  if (clean.find_first_of(",;\"") == std::string::npos) return clean;
  return '"' + replace_all(clean, "\"", "\"\"") + '"';
}

std::string fold_markdown(std::string_view summary, std::string_view body) {
  return fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n", summary, body);
}

}  // namespace infermeter
