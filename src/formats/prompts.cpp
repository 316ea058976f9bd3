#include "formats/prompts.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "formats/archive.hpp"
#include "formats/csv.hpp"
#include "formats/text_file.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

/// Finds an object's member by its name in any case, or a list's item by its number, or else null.
const Json* member_of(const Json& holder, std::string_view name) {
  if (const auto index = to_integer(name);
      holder.is_array() && index >= 0 && index < std::ssize(holder))
    return &holder[static_cast<std::size_t>(*index)];
  if (!holder.is_object()) return nullptr;
  const Json* found = nullptr;
  for (const auto& [key, value] : holder.get_ref<const Json::object_t&>()) {
    if (lower(key) == lower(name) && (found == nullptr || !found->is_string())) found = &value;
  }
  return found;
}

const Json* field_of(const Json& record, const std::string& field) {
  // A name may itself hold a dot.
  if (const Json* value = member_of(record, field)) return value;
  const Json* value = &record;
  for (const std::string& name : split(field, '.'))
    value = value != nullptr ? member_of(*value, name) : nullptr;
  return value;
}

/// Makes JSON of what Python and people also write: NaN and Infinity, comments, and a comma after
/// the last item. Lines keep their numbers.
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

/// Calls `visit(line, number)` for each line that is not blank, stripped.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (!line.empty() && !strip(line).empty()) visit(strip(line), number);
  }
}

std::string_view first_line(std::string_view text) {
  return strip(text).substr(0, strip(text).find('\n'));
}

/// Returns the extension in lower case, and from before a final ".gz".
std::string inner_extension(const std::string& path) {
  const std::filesystem::path name(lower(path));
  return (name.extension() == ".gz" ? name.stem() : name).extension().string();
}

/// Says what a file of texts is read for, in the words that messages use.
struct TextPurpose {
  const char* noun = "prompt";
  const char* usual_column = "prompt";
  const char* column_flag = "--prompt-column";
  const char* encoding_cure = "name its encoding with --encoding";
  std::size_t most = limits::prompts;
  /// Each text also takes its cells in these columns, each of which stands beside its flag.
  std::vector<std::pair<std::string, const char*>> more_columns;
  /// If it is set, it is given the place of each text, such as "line 12", and those other cells.
  std::function<void(const std::string& place, std::vector<std::string> cells)> take_more;
};

class PromptReader {
 public:
  PromptReader(const PromptSource& source, const TextPurpose& purpose, const DecodedText& decoded)
      : source_(source),
        purpose_(purpose),
        path_(source.file),
        field_(source.column.empty() ? purpose.usual_column : source.column),
        extension_(inner_extension(source.file)),
        text_(without_code_fence(decoded.text)),
        prompts_{{}, decoded.encoding} {}

  Prompts read() {
    if (source_.encoding.empty() && prompts_.encoding != "UTF-8") {
      prompts_.notes.push_back(
          fmt::format("'{}' is not UTF-8, and was read as {}; if that is wrong, {}", path_,
                      prompts_.encoding, purpose_.encoding_cure));
    }
    if (is_json()) {
      read_json();
    } else if (const auto header = table_header()) {
      read_table(*header);
    } else {
      for_each_line(
          text_, [&](std::string_view line, std::size_t number) { add(line, "line", number, {}); });
    }
    if (prompts_.texts.empty()) reject("'{}' holds no {}s", path_, purpose_.noun);
    return std::move(prompts_);
  }

 private:
  void add(std::string_view cell, const char* unit, std::size_t number,
           std::vector<std::string> more) {
    const std::string_view text = strip(cell);
    if (text.empty()) return;
    if (prompts_.texts.size() == purpose_.most)
      reject("'{}' holds more than {} {}s", path_, purpose_.most, purpose_.noun);
    prompts_.texts.emplace_back(text);
    if (!purpose_.take_more) return;
    for (std::size_t i = 0; i < more.size(); ++i) {
      more[i] = std::string(strip(more[i]));
      if (more[i].empty()) {
        reject("'{}', {} {}: nothing in '{}', which {} names", path_, unit, number,
               purpose_.more_columns[i].first, purpose_.more_columns[i].second);
      }
    }
    purpose_.take_more(fmt::format("{} {}", unit, number), std::move(more));
  }

  void read_table(const CsvHeader& header) {
    std::vector<std::size_t> columns;
    for (const auto& [name, flag] : purpose_.more_columns) {
      const auto column = find_csv_column(header, name, path_);
      if (!column)
        reject("'{}' has no column '{}' for {}; {}", path_, name, flag,
               suggest(name, header.headings));
      columns.push_back(*column);
    }
    const auto take = [&](std::span<const std::string> cells, std::size_t line) {
      std::vector<std::string> more;
      more.reserve(columns.size());
      for (const std::size_t column : columns)
        more.push_back(column < cells.size() ? cells[column] : "");
      add(cells[header.column], "line", line, std::move(more));
    };
    std::ranges::move(read_csv_column(text_, header, path_, take),
                      std::back_inserter(prompts_.notes));
  }

  void add_record(const Json& record, const char* unit, std::size_t number) {
    const std::string where = fmt::format("'{}', {} {}", path_, unit, number);
    const Json* value = record.is_string() ? &record : field_of(record, field_);
    if (value == nullptr || !value->is_string()) {
      reject("{}: no text in a field '{}'; name the field with {}, with dots if it is nested",
             where, field_, purpose_.column_flag);
    }
    const auto& prompt = value->get_ref<const std::string&>();
    if (strip(prompt).empty() && !std::exchange(noted_blank_, true))
      prompts_.notes.push_back(where + ": left out, like any other blank " + purpose_.noun);
    std::vector<std::string> more;
    for (const auto& column : purpose_.more_columns) {
      const Json* cell = field_of(record, column.first);
      const bool absent = cell == nullptr || cell->is_null();
      more.push_back(absent ? "" : cell->is_string() ? cell->get<std::string>() : to_text(*cell));
    }
    add(prompt, unit, number, std::move(more));
  }

  /// A pipe has no extension, so its content decides.
  [[nodiscard]] bool is_json() const {
    if (extension_ == ".jsonl" || extension_ == ".ndjson" || extension_ == ".json") return true;
    if (!extension_.empty() && source_.column.empty()) return false;
    if (strip(text_).starts_with('[')) return is_valid_json(strict_json(text_));
    return strip(text_).starts_with('{') && is_valid_json(strict_json(first_line(text_)));
  }

  void read_json() {
    const std::string json = strict_json(text_);
    if (strip(json).starts_with('[')) {
      std::size_t number = 0;
      for (const Json& record : parse_json(json, fmt::format("'{}'", path_)))
        add_record(record, "item", ++number);
      return;
    }
    for_each_line(json, [&](std::string_view line, std::size_t number) {
      add_record(parse_json(line, fmt::format("'{}', line {}", path_, number)), "line", number);
    });
  }

  /// Returns nothing for a file of one prompt a line.
  std::optional<CsvHeader> table_header() {
    if (extension_ != ".csv" && extension_ != ".tsv" && source_.column.empty())
      return header_in_plain_text();
    if (auto header = find_csv_header(text_, field_)) return header;
    auto header = source_.column.empty() ? lone_csv_header(text_) : std::nullopt;
    if (!header) reject_without_column();
    prompts_.notes.push_back(fmt::format(
        "'{}', line {}: taken for the heading of the only column; if it is a {}, put a line "
        "'{}' above it",
        path_, header->line, purpose_.noun, purpose_.usual_column));
    return header;
  }

  /// A spreadsheet saves "Unicode text" as UTF-16 with tabs, and names it .txt.
  std::optional<CsvHeader> header_in_plain_text() {
    const bool exported = lower(prompts_.encoding).starts_with("utf-16");
    if (auto header = extension_.empty() ? find_csv_header(text_, field_) : std::nullopt;
        header && header->line == 1)
      return header;
    const bool columns = has_csv_columns(text_, '\t');
    if (auto header = find_csv_header(text_, field_, "\t");
        header && (header->headings.size() > 1 ? columns || header->line == 1
                                               : exported && header->line == 1))
      return header;
    if (columns && exported && contains(strip(text_), "\n")) reject_without_column();
    if (columns) {
      prompts_.notes.push_back(fmt::format(
          "'{}' holds tabs, and each line is taken whole; if it is a table, name a column with {}",
          path_, purpose_.column_flag));
    }
    return std::nullopt;
  }

  [[noreturn]] void reject_without_column() const {
    reject("'{}' has no column '{}'; its first line is '{}'. Name the column with {}", path_,
           field_, first_line(text_).substr(0, 200), purpose_.column_flag);
  }

  const PromptSource& source_;
  const TextPurpose& purpose_;
  const std::string& path_;
  std::string field_;
  std::string extension_;
  std::string_view text_;
  Prompts prompts_;
  bool noted_blank_ = false;
};

/// A pipe can be read only once, while a suite reads its prompts to check them and again to send
/// them.
const std::string& piped_bytes(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, std::string> pipes;
  const std::scoped_lock lock(mutex);
  if (!pipes.contains(path)) pipes.emplace(path, read_pipe(path, limits::prompt_file_bytes));
  return pipes.at(path);
}

Prompts parse_texts(std::string_view bytes, const PromptSource& source,
                    const TextPurpose& purpose) {
  const std::string& path = source.file;
  require_size(path, bytes, limits::prompt_file_bytes);
  std::string unpacked;
  if (is_gzip(bytes)) bytes = unpacked = unpack_gzip(bytes, limits::prompt_file_bytes, path);
  require_content(path, bytes);
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    reject("'{}' is a spreadsheet or a document; save it as CSV or plain text", path);
  }
  const DecodedText decoded = decode_text(bytes, source.encoding, path);
  return PromptReader(source, purpose, decoded).read();
}

}  // namespace

Prompts parse_prompts(std::string_view bytes, const PromptSource& source) {
  return parse_texts(bytes, source, {});
}

Prompts read_prompts(const PromptSource& source) {
  return blaming({.value = source.file}, [&] {
    if (is_pipe(source.file)) return parse_prompts(piped_bytes(source.file), source);
    return parse_prompts(MappedFile(source.file, "the prompt file").bytes(), source);
  });
}

Examples parse_examples(std::string_view bytes, const DataRequest& request) {
  TextPurpose purpose{"text", "text", "--data-column", "save it as UTF-8", limits::data_rows};
  const bool has_truth = !request.truth_column.empty();
  // A named column makes the file a table or JSON, whatever its extension.
  PromptSource source{request.path, {}, has_truth ? purpose.usual_column : ""};
  if (!request.columns.empty()) source.column = request.columns[0];
  for (std::size_t i = 1; i < request.columns.size(); ++i)
    purpose.more_columns.emplace_back(request.columns[i], purpose.column_flag);
  if (has_truth) purpose.more_columns.emplace_back(request.truth_column, "--truth-column");
  Examples examples;
  purpose.take_more = [&](const std::string& place, std::vector<std::string> cells) {
    Example& example =
        examples.rows.emplace_back(Example{request.path + " " + place, std::move(cells)});
    if (!has_truth) return;
    example.truth = std::move(example.values.back());
    example.values.pop_back();
  };
  Prompts texts = parse_texts(bytes, source, purpose);
  for (std::size_t i = 0; i < texts.texts.size(); ++i) {
    std::vector<std::string>& values = examples.rows[i].values;
    values.insert(values.begin(), std::move(texts.texts[i]));
  }
  examples.notes = std::move(texts.notes);
  return examples;
}

Examples read_examples(const DataRequest& request) {
  if (is_pipe(request.path)) return parse_examples(piped_bytes(request.path), request);
  return parse_examples(MappedFile(request.path, "the data").bytes(), request);
}

}  // namespace infermeter
