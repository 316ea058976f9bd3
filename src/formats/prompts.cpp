#include "formats/prompts.hpp"

#include <algorithm>
#include <filesystem>

#include "formats/archive.hpp"
#include "formats/csv.hpp"
#include "formats/json_records.hpp"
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

bool is_json_extension(const std::string& extension) {
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".json";
}

/// Returns a table's cell as JSON: itself if it is that, and otherwise as a string.
std::string cell_as_json(std::string_view cell) {
  if (cell.empty()) return "null";
  // Spreadsheets and Python capitalise these two.
  if (lower(cell) == "true" || lower(cell) == "false") return lower(cell);
  return is_valid_json(cell) ? std::string(cell) : to_text(cell);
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
  bool more_are_json = false;  ///< Those cells come as JSON, in which an empty one is null.
  /// If it is set, it is given the place of each text, such as "line 12", and those other cells.
  std::function<void(const std::string& place, std::vector<std::string> cells)> take_more;
};

class PromptReader {
 public:
  PromptReader(const PromptSource& source, const TextPurpose& purpose, const TextFile& file)
      : source_(source),
        purpose_(purpose),
        path_(source.file),
        field_(source.column.empty() ? purpose.usual_column : source.column),
        extension_(inner_extension(source.file)),
        text_(file.text()),
        prompts_{{}, file.encoding()} {}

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

  void note_unsent_length() {
    if (!source_.endpoint.ends_with("/completions") || std::exchange(noted_length_, true) ||
        std::ranges::count(source_.row_fields, "max_tokens") > 0)
      return;
    prompts_.notes.push_back(
        fmt::format("'{}' has max_tokens, which is sent only with --row-fields max_tokens", path_));
  }

  void read_table(const CsvHeader& header) {
    if (std::ranges::count(header.headings, "max_tokens") > 0) note_unsent_length();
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
      if (purpose_.more_are_json) {
        for (std::string& cell : more) cell = cell_as_json(strip(cell));
      }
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
    if (member_of(record, "max_tokens") != nullptr) note_unsent_length();
    std::vector<std::string> more;
    for (const auto& column : purpose_.more_columns) {
      const Json* cell = field_of(record, column.first);
      if (purpose_.more_are_json) {
        more.push_back(cell != nullptr ? to_text(*cell) : "null");
        continue;
      }
      const bool absent = cell == nullptr || cell->is_null();
      more.push_back(absent ? "" : cell->is_string() ? cell->get<std::string>() : to_text(*cell));
    }
    add(prompt, unit, number, std::move(more));
  }

  /// A pipe has no extension, so its content decides.
  [[nodiscard]] bool is_json() const {
    if (is_json_extension(extension_)) return true;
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
  bool noted_length_ = false;
};

/// Reads plain prompts together with the cells of `--row-fields`, `--truth-column` and
/// `--image-column`.
Prompts read_plain_rows(const TextFile& file, const PromptSource& source) {
  TextPurpose purpose;
  purpose.more_are_json = true;
  for (const std::string& name : source.row_fields)
    purpose.more_columns.emplace_back(name, "--row-fields");
  if (!source.truth_column.empty())
    purpose.more_columns.emplace_back(source.truth_column, "--truth-column");
  if (!source.image_column.empty())
    purpose.more_columns.emplace_back(source.image_column, "--image-column");
  std::vector<PromptRow> rows;
  purpose.take_more = [&](const std::string& place, std::vector<std::string> cells) {
    PromptRow& row = rows.emplace_back(PromptRow{place, {}, {{}}});
    cells.resize(purpose.more_columns.size(), "null");
    for (std::size_t i = 0; i < source.row_fields.size(); ++i)
      set_row_field(row, source.row_fields[i], cells[i], source.file);
    if (!source.truth_column.empty())
      set_row_truth(row, cells[source.row_fields.size()], source.file);
    if (source.image_column.empty() || cells.back() == "null") return;
    const Json image = parse_json(cells.back(), fmt::format("'{}', {}", source.file, place));
    if (!image.is_string())
      reject("'{}', {}: '{}' is not a path or a URL", source.file, place, source.image_column);
    row.image = strip(image.get_ref<const std::string&>());
  };
  Prompts prompts = PromptReader(source, purpose, file).read();
  for (std::size_t i = 0; i < rows.size(); ++i)
    rows[i].messages.push_back({.content = escape_prompt(prompts.texts[i])});
  prompts.texts.clear();
  prompts.rows = std::move(rows);
  return prompts;
}

/// A name that no row has is a slip, which would otherwise change nothing and go unnoticed.
void require_named_fields(std::span<const PromptRow> rows, const PromptSource& source) {
  for (const std::string& name : source.row_fields) {
    const std::string key = escape_prompt(name);
    if (std::ranges::none_of(rows, [&](const PromptRow& row) { return row.fields.contains(key); }))
      reject_at({"--row-fields"}, "--row-fields: no row of '{}' has '{}'", source.file, name);
  }
  if (!source.truth_column.empty() &&
      std::ranges::all_of(rows, &std::string::empty, &PromptRow::truth))
    reject_at({"--truth-column"}, "--truth-column: no row of '{}' has '{}'", source.file,
              source.truth_column);
  if (!source.image_column.empty() &&
      std::ranges::all_of(rows, &std::string::empty, &PromptRow::image))
    reject_at({"--image-column"}, "--image-column: no row of '{}' has '{}'", source.file,
              source.image_column);
}

Prompts parse_prompt_file(std::string_view bytes, const PromptSource& source,
                          const std::function<void()>& on_progress) {
  const TextFile file(bytes, source.encoding, source.file);
  const std::string extension = inner_extension(source.file);
  const bool is_plain = !source.column.empty() ||
                        !(extension.empty() || is_json_extension(extension)) ||
                        !holds_conversations(file.text());
  if (is_plain && source.turns) {
    reject_at({"--turns"}, "--turns needs conversations, and '{}' is read as plain prompts",
              source.file);
  }
  if (is_plain && source.row_fields.empty() && source.image_column.empty() &&
      source.truth_column.empty())
    return PromptReader(source, {}, file).read();
  if (!is_plain && source.endpoint.starts_with("/images"))
    reject("'{}' holds conversations; add --api chat, or name one text with --prompt-column",
           source.file);
  std::string digest = sha256(bytes);
  Prompts prompts{{}, file.encoding()};
  if (is_plain) {
    prompts = read_plain_rows(file, source);
  } else {
    Conversations read = read_conversations(file.text(), source, on_progress);
    prompts.rows = std::move(read.rows);
    prompts.notes = std::move(read.notes);
  }
  require_named_fields(prompts.rows, source);
  prompts.digest = std::move(digest);
  prompts.is_plain = is_plain;
  return prompts;
}

}  // namespace

Prompts parse_prompts(std::string_view bytes, const PromptSource& source) {
  return parse_prompt_file(bytes, source, [] {});
}

Prompts read_prompts(const PromptSource& source) {
  return blaming({.value = source.file}, [&] {
    const FileOrPipe file(source.file, "the prompt file");
    return parse_prompt_file(file.bytes(), source, [&] { file.drop_pages(); });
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
  Prompts texts = PromptReader(source, purpose, TextFile(bytes, "", source.file)).read();
  for (std::size_t i = 0; i < texts.texts.size(); ++i) {
    std::vector<std::string>& values = examples.rows[i].values;
    values.insert(values.begin(), std::move(texts.texts[i]));
  }
  examples.notes = std::move(texts.notes);
  return examples;
}

Examples read_examples(const DataRequest& request) {
  return parse_examples(FileOrPipe(request.path, "the data").bytes(), request);
}

}  // namespace infermeter
