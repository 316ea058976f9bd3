#include "io/prompts.hpp"

#include <filesystem>

#include "io/archive.hpp"
#include "io/csv.hpp"
#include "io/files.hpp"
#include "io/text_file.hpp"

namespace infermeter {
namespace {

std::string prompt_in(const Json& record, const std::string& field, const std::string& where) {
  if (record.is_string()) return record;
  if (record.is_object()) {
    for (const auto& [name, value] : record.get_ref<const Json::object_t&>()) {
      if (lower(name) == lower(field) && value.is_string()) return value;
    }
  }
  reject("{}: no text in a field '{}'; name the field with --prompt-column", where, field);
}

std::vector<std::string> read_json_lines(std::string_view text, const std::string& field,
                                         const std::string& path) {
  std::vector<std::string> prompts;
  std::size_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    const std::string where = fmt::format("'{}', line {}", path, ++number);
    if (!strip(line).empty())
      prompts.push_back(prompt_in(parse_json(strip(line), where), field, where));
  }
  return prompts;
}

std::vector<std::string> read_json_array(std::string_view text, const std::string& field,
                                         const std::string& path) {
  std::vector<std::string> prompts;
  for (const Json& record : parse_json(text, fmt::format("'{}'", path))) {
    prompts.push_back(
        prompt_in(record, field, fmt::format("'{}', item {}", path, prompts.size() + 1)));
  }
  return prompts;
}

}  // namespace

Prompts read_prompts(const PromptSource& source) {
  const std::string& path = source.file;
  const MappedFile file(path, "the prompt file");
  require_content(path, file.bytes());
  if (file.bytes().size() > limits::prompt_file_bytes) {
    reject("'{}' is larger than {}", path, format_bytes(limits::prompt_file_bytes));
  }
  if (file.bytes().starts_with("PK\x03\x04") || file.bytes().starts_with("\xD0\xCF\x11\xE0")) {
    reject("'{}' is a spreadsheet or a document; save it as CSV or plain text", path);
  }
  const DecodedText decoded = decode_text(file.bytes(), source.encoding, path);
  const std::string extension = lower(std::filesystem::path(path).extension().string());
  const std::string field = source.column.empty() ? "prompt" : source.column;

  std::vector<std::string> cells;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") {
    const bool array = strip(decoded.text).starts_with('[');
    cells = (array ? read_json_array : read_json_lines)(decoded.text, field, path);
  } else if (extension == ".csv" || extension == ".tsv" || !source.column.empty()) {
    cells = read_csv_column(decoded.text, field, path);
  } else {
    cells = split(decoded.text, '\n');
  }
  Prompts prompts{{}, decoded.encoding};
  for (const std::string& cell : cells) {
    if (const std::string_view text = strip(cell); !text.empty()) prompts.texts.emplace_back(text);
  }
  if (prompts.texts.empty()) reject("'{}' holds no prompts", path);
  return prompts;
}

}  // namespace infermeter
