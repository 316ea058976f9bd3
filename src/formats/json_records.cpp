#include "formats/json_records.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "formats/archive.hpp"

namespace infermeter {
namespace {

std::size_t rest_of_line(std::string_view text) { return std::min(text.find('\n'), text.size()); }

/// Returns the place of the quote that closes the string which opens at `at`.
std::size_t closing_quote_after(std::string_view text, std::size_t at) {
  while ((at = text.find('"', at + 1)) != std::string_view::npos) {
    const std::size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  return text.size();
}

/// Moves through a text, and knows on which line it is.
class RecordCursor {
 public:
  explicit RecordCursor(std::string_view text) : rest_(text) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] std::size_t line() const { return line_; }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    for (auto at = taken.find('\n'); at != std::string_view::npos; at = taken.find('\n', at + 1))
      ++line_;
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// Passes over spaces, commas and comments.
  void skip_gap() {
    take(rest_.find_first_not_of(" \t\n,"));
    while (rest_.starts_with("//")) {
      take(rest_of_line(rest_));
      take(rest_.find_first_not_of(" \t\n,"));
    }
  }

 private:
  std::string_view rest_;
  std::size_t line_ = 1;
};

simdjson::dom::element parse_record(simdjson::dom::parser& parser, std::string_view text,
                                    const std::string& path, std::size_t line) {
  simdjson::dom::element record;
  if (parser.parse(text.data(), text.size()).get(record) == simdjson::SUCCESS) return record;
  // A record that lacks its end runs on through the file, of which the message needs little.
  const std::string json = strict_json(text.substr(0, limits::json_record_bytes));
  const auto error = parser.parse(json).get(record);
  if (error == simdjson::SUCCESS) return record;
  const std::string where = fmt::format("'{}', line {}", path, line);
  // The slower parser says what is wrong.
  std::ignore = parse_json(json, where);
  reject("{}: {}", where, simdjson::error_message(error));
}

}  // namespace

std::string strict_json(std::string_view text) {
  std::string json;
  json.reserve(text.size());
  bool quoted = false;
  while (!text.empty()) {
    std::size_t size = quoted && text[0] == '\\' ? 2 : 1;
    if (text[0] == '"' || text[0] == '\n') quoted = text[0] == '"' && !quoted;
    if (!quoted && (text[0] == ']' || text[0] == '}')) {
      const auto last = json.find_last_not_of(" \t\n");
      if (last != std::string::npos && json[last] == ',') json[last] = ' ';
    }
    if (!quoted && text.starts_with("//")) {
      size = text.find('\n');
    } else if (!quoted && (text.starts_with("NaN") || text.starts_with("Infinity"))) {
      size = text[0] == 'N' ? 3 : 8;
      if (json.ends_with('-')) json.pop_back();
      json += "null";
    } else {
      json += text.substr(0, size);
    }
    text.remove_prefix(std::min(size, text.size()));
  }
  return json;
}

std::size_t json_value_length(std::string_view text) {
  if (text.find_first_of("{[\"") != 0) return rest_of_line(text);
  std::size_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') at = closing_quote_after(text, at);
    if (c == '/') at += rest_of_line(text.substr(at));
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (depth == 0) return std::min(at + 1, text.size());
  }
  return text.size();
}

void for_each_json_record(std::string_view text, const std::string& path, const TakeRecord& take) {
  simdjson::dom::parser parser(limits::json_record_bytes);
  if (parser.allocate(0, limits::json_depth + 1) != simdjson::SUCCESS)
    fail(Cause::memory, "there is too little memory to read '{}'", path);
  RecordCursor cursor(text);
  cursor.skip_gap();
  const bool is_list = cursor.rest().starts_with('[');
  if (is_list) cursor.take(1);
  for (cursor.skip_gap(); !cursor.rest().empty(); cursor.skip_gap()) {
    const std::size_t line = cursor.line();
    if (is_list && cursor.rest().starts_with(']')) {
      cursor.take(1);
      cursor.skip_gap();
      if (cursor.rest().empty()) return;
      reject("'{}', line {}: more follows the end of the list", path, cursor.line());
    }
    const std::string_view record = cursor.take(json_value_length(cursor.rest()));
    if (!take(parse_record(parser, record, path, line), line)) return;
  }
  if (is_list) reject("'{}' is cut short: its list does not end", path);
}

}  // namespace infermeter
