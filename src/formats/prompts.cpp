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

std::string prompt_in(const Json& record, const std::string& field, const std::string& where) {
  if (record.is_string()) return record;
  // A name may itself hold a dot.
  const Json* value = member_of(record, field);
  if (value == nullptr) {
    value = &record;
    for (const std::string& name : split(field, '.'))
      value = value != nullptr ? member_of(*value, name) : nullptr;
  }
  if (value != nullptr && value->is_string()) return *value;
  reject(
      "{}: no text in a field '{}'; name the field with --prompt-column, with dots if it is nested",
      where, field);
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
      json += '0';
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

class PromptReader {
 public:
  PromptReader(const PromptSource& source, const DecodedText& decoded)
      : source_(source),
        path_(source.file),
        field_(source.column.empty() ? "prompt" : source.column),
        extension_(inner_extension(source.file)),
        text_(without_code_fence(decoded.text)),
        prompts_{{}, decoded.encoding} {}

  Prompts read() {
    if (source_.encoding.empty() && prompts_.encoding != "UTF-8") {
      prompts_.notes.push_back(
          fmt::format("'{}' is not UTF-8, and was read as {}; if that is wrong, name its encoding "
                      "with --encoding",
                      path_, prompts_.encoding));
    }
    if (is_json()) {
      read_json();
    } else if (const auto header = table_header()) {
      std::ranges::move(read_csv_column(text_, *header, path_, [&](auto cell) { add(cell); }),
                        std::back_inserter(prompts_.notes));
    } else {
      for_each_line(text_, [&](std::string_view line, std::size_t /*number*/) { add(line); });
    }
    if (prompts_.texts.empty()) reject("'{}' holds no prompts", path_);
    return std::move(prompts_);
  }

 private:
  void add(std::string_view cell) {
    const std::string_view text = strip(cell);
    if (text.empty()) return;
    if (prompts_.texts.size() == limits::prompts)
      reject("'{}' holds more than {} prompts", path_, limits::prompts);
    prompts_.texts.emplace_back(text);
  }

  void add_record(const Json& record, const std::string& where) {
    const std::string prompt = prompt_in(record, field_, where);
    if (strip(prompt).empty() && !std::exchange(noted_blank_, true))
      prompts_.notes.push_back(where + ": left out, like any other blank prompt");
    add(prompt);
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
        add_record(record, fmt::format("'{}', item {}", path_, ++number));
      return;
    }
    for_each_line(json, [&](std::string_view line, std::size_t number) {
      const std::string where = fmt::format("'{}', line {}", path_, number);
      add_record(parse_json(line, where), where);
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
        "'{}', line {}: taken for the heading of the only column; if it is a prompt, put a line "
        "'prompt' above it",
        path_, header->line));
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
          "'{}' holds tabs, and each line is sent whole; if it is a table, name a column with "
          "--prompt-column",
          path_));
    }
    return std::nullopt;
  }

  [[noreturn]] void reject_without_column() const {
    reject("'{}' has no column '{}'; its first line is '{}'. Name the column with --prompt-column",
           path_, field_, first_line(text_).substr(0, 200));
  }

  const PromptSource& source_;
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

}  // namespace

Prompts parse_prompts(std::string_view bytes, const PromptSource& source) {
  const std::string& path = source.file;
  require_size(path, bytes, limits::prompt_file_bytes);
  std::string unpacked;
  if (is_gzip(bytes)) bytes = unpacked = unpack_gzip(bytes, limits::prompt_file_bytes, path);
  require_content(path, bytes);
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    reject("'{}' is a spreadsheet or a document; save it as CSV or plain text", path);
  }
  const DecodedText decoded = decode_text(bytes, source.encoding, path);
  return PromptReader(source, decoded).read();
}

Prompts read_prompts(const PromptSource& source) {
  return blaming({.value = source.file}, [&] {
    if (is_pipe(source.file)) return parse_prompts(piped_bytes(source.file), source);
    return parse_prompts(MappedFile(source.file, "the prompt file").bytes(), source);
  });
}

}  // namespace infermeter
