#include "formats/suite_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/archive.hpp"
#include "formats/text_file.hpp"
#include "formats/toml_library.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

using Member = std::pair<std::string, const toml::node*>;

class SuiteReader {
 public:
  explicit SuiteReader(const std::string& path) : path_(path) {}

  SuiteFile read(const toml::table& root) {
    static const std::vector<std::string> known{"run",      "tune",   "ops",    "load",
                                                "defaults", "output", "version"};
    if (const toml::node* version = root.get("version");
        version != nullptr && version->value_exact<std::int64_t>() != suite_version &&
        version->value_exact<std::string>() != std::to_string(suite_version))
      refuse(*version,
             fmt::format("version must be the number {}; later ones need a newer infermeter",
                         suite_version));
    SuiteFile suite;
    for (const auto& [key, node] : members(root)) {
      if (std::ranges::count(known, key) == 0)
        refuse(*node, fmt::format("unknown key '{}'; {}. Flags for every entry go under [defaults]",
                                  key, suggest(key, known)));
      if (key == "output") suite.outputs = field(key, *node).values;
      command_ = key;
      if (key == "defaults") suite.defaults = fields(key, *node);
      if (key != "run" && key != "tune" && key != "ops" && key != "load") continue;
      if (const toml::array* list = node->as_array()) {
        for (const toml::node& item : *list)
          suite.entries.push_back({key, fields(key, item), item.source().begin.line});
      } else {
        suite.entries.push_back({key, fields(key, *node), node->source().begin.line});
      }
    }
    if (suite.entries.empty()) reject("{} has no [[run]], [[ops]] or [[load]] entry", path_);
    std::ranges::stable_sort(suite.entries, {}, &SuiteTable::line);
    return suite;
  }

 private:
  [[noreturn]] void refuse(const toml::node& node, const std::string& why) const {
    reject("{}, line {}: {}", path_, node.source().begin.line, why);
  }

  /// Lists them in the file's order, which decides the baseline. The library sorts them by name.
  static std::vector<Member> members(const toml::table& table) {
    std::vector<Member> list;
    for (const auto& [key, node] : table) list.emplace_back(key.str(), &node);
    std::ranges::sort(list, {}, [](const Member& member) {
      return std::pair(member.second->source().begin.line, member.second->source().begin.column);
    });
    return list;
  }

  [[nodiscard]] Json as_json(const toml::node& node) const {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* integer = node.as_integer()) return integer->get();
    if (const auto* number = node.as_floating_point()) return number->get();
    if (const auto* boolean = node.as_boolean()) return boolean->get();
    Json json = node.is_array() ? Json::array() : Json::object();
    if (const toml::array* list = node.as_array()) {
      for (const toml::node& item : *list) json.push_back(as_json(item));
    } else if (const toml::table* table = node.as_table()) {
      for (const auto& [key, item] : members(*table)) json[key] = as_json(*item);
    } else {
      refuse(node, "a date or time of day is no value for a flag; put it in quotes");
    }
    return json;
  }

  /// Writes a value for a contender's key. Text is quoted where it would otherwise be split, or be
  /// taken for a number by a key that reads JSON.
  [[nodiscard]] std::string key_value(const std::string& key, const toml::node& node) const {
    const auto* text = node.as_string();
    const bool reads_json = command_ == "load" || command_ == "defaults" ||
                            key.starts_with("init.") || key.starts_with("arg.");
    const bool bare = text != nullptr && !text->get().empty() && trim(text->get()) == text->get() &&
                      text->get().find_first_of(",\"'[]{}()") == std::string::npos &&
                      !(reads_json && is_valid_json(text->get()));
    return bare ? text->get() : to_text(as_json(node));
  }

  void add_assignments(const toml::table& table, const std::string& prefix,
                       SuiteField& into) const {
    for (const auto& [name, node] : members(table)) {
      const std::string key = prefix + name;
      if (const toml::table* inner = node->as_table()) {
        add_assignments(*inner, key + ".", into);
        continue;
      }
      std::vector<std::string> values;
      if (const toml::array* list = node->as_array(); list != nullptr && into.key == "vary") {
        for (const toml::node& item : *list) values.push_back(key_value(key, item));
      } else if (into.key == "vary") {
        refuse(*node, fmt::format("vary.{} takes a list, as in [\"a\", \"b\"]", key));
      } else {
        values.push_back(key_value(key, *node));
      }
      into.values.push_back(key + "=" + join(values, ","));
    }
  }

  [[nodiscard]] SuiteField field(std::string key, const toml::node& node) const {
    std::ranges::replace(key, '_', '-');
    SuiteField made{key, {}, SuiteField::Form::text, node.source().begin.line};
    const auto add = [&](const toml::node& item) {
      const Json json = as_json(item);
      if (json.is_structured())
        refuse(item, fmt::format("'{}' takes text, numbers or a list of them", key));
      made.values.push_back(json.is_string() ? json.get<std::string>() : to_text(json));
      if (contains(made.values.back(), std::string_view("\0", 1)))
        refuse(item, "a value holds a NUL");
    };
    if (const toml::table* table = node.as_table();
        table != nullptr && (key == "vary" || key == "set")) {
      add_assignments(*table, "", made);
    } else if (const toml::array* list = node.as_array()) {
      if (list->empty()) refuse(node, fmt::format("the list of '{}' is empty", key));
      std::ranges::for_each(*list, add);
      if (list->is_homogeneous(toml::node_type::integer)) made.form = SuiteField::Form::integers;
    } else {
      add(node);
      if (node.is_boolean()) made.form = SuiteField::Form::boolean;
    }
    return made;
  }

  [[nodiscard]] std::vector<SuiteField> fields(const std::string& name,
                                               const toml::node& node) const {
    const toml::table* table = node.as_table();
    if (table == nullptr) refuse(node, fmt::format("'{}' must be a table of flags", name));
    std::vector<SuiteField> list;
    for (const auto& [key, value] : members(*table)) list.push_back(field(key, *value));
    return list;
  }

  const std::string& path_;
  std::string command_;
};

/// The library bounds nested brackets but not dotted keys, and it recurses on those too.
void refuse_deep_keys(std::string_view text, const std::string& path) {
  std::size_t line = 1;
  int dots = 0;
  for (const char c : text) {
    line += c == '\n' ? 1 : 0;
    dots = c == '\n' || c == ',' || c == '=' ? 0 : dots + (c == '.' ? 1 : 0);
    if (dots > 16 * limits::json_depth) reject("{}, line {}: nested too deeply", path, line);
  }
}

/// Text that was copied from a web page has no-break spaces between its words, which TOML forbids.
/// Those inside quotes are the user's, and stay.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00A0";
  std::string plain;
  std::string_view closing;  // This ends the string or comment that is open.
  while (!text.empty()) {
    std::size_t size = 1;
    if (closing.empty() && text.starts_with(no_break_space)) {
      plain += ' ';
      text.remove_prefix(no_break_space.size());
      continue;
    }
    if (closing.empty() && text[0] == '#') {
      closing = "\n";
    } else if (closing.empty() && (text[0] == '"' || text[0] == '\'')) {
      size = text.starts_with(std::string(3, text[0])) ? 3 : 1;
      closing = text.substr(0, size);
    } else if (closing.starts_with('"') && text[0] == '\\') {
      size = std::min<std::size_t>(2, text.size());
    } else if (!closing.empty() && text.starts_with(closing)) {
      // A long string may end in a quote of its own.
      size = closing.size() == 3 ? std::min(text.find_first_not_of(text[0]), text.size()) : 1;
      closing = {};
    }
    plain += text.substr(0, size);
    text.remove_prefix(size);
  }
  return plain;
}

/// Returns the library's message without the line's value, which may be a credential.
std::string describe_fault(const toml::parse_error& error, std::string_view text) {
  for (std::size_t line = 1; line < error.source().begin.line; ++line)
    text.remove_prefix(text.find('\n') + 1);
  text = text.substr(0, text.find('\n'));
  const std::string value = replace_all(text.substr(text.find('=') + 1), "_", "");
  std::string message(error.description());
  for (const std::string& part : split(error.description(), '\'')) {
    if (part.size() > 1 && !text.starts_with('[') && contains(value, replace_all(part, "_", "")))
      message = replace_all(message, "'" + part + "'", "the value");
  }
  return message;
}

}  // namespace

SuiteFile parse_suite(std::string_view bytes, const std::string& path) {
  require_size(path, bytes, limits::suite_file_bytes);
  const DecodedText decoded = decode_text(bytes, "", path);
  const std::string text = with_plain_spaces(without_code_fence(decoded.text));
  refuse_deep_keys(text, path);
  try {
    SuiteFile suite = SuiteReader(path).read(toml::parse(text));
    suite.encoding = decoded.encoding;
    return suite;
  } catch (const toml::parse_error& error) {
    reject("{}, line {}: {}", path, error.source().begin.line, describe_fault(error, text));
  }
}

}  // namespace infermeter
