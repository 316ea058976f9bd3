#include "formats/import.hpp"

#include "base/limits.hpp"
#include "formats/importers.hpp"
#include "formats/result_file.hpp"
#include "formats/text_file.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

[[noreturn]] void reject_foreign(const std::string& path, std::string_view reason = {}) {
  reject(
      "'{}' is not an infermeter result, nor the JSON of clip_backends.py, image_ab.py or "
      "trtexec --exportTimes{}",
      path, reason);
}

std::string decode_result(std::string_view bytes, const std::string& path) {
  try {
    return decode_text(bytes, {}, path).text;
  } catch (const Error&) {
    // Of one that was cut inside a character, or saved in a code page, the parser says where.
    return std::string(bytes);
  }
}

[[noreturn]] void reject_kind(const std::string& path, const ForeignKind& kind) {
  reject("'{}' is not an infermeter result: it is {}. {}", path, kind.what, kind.cure);
}

bool claims_our_format(std::string_view text) {
  return text.starts_with('{') && contains(text, "\"format\"") && contains(text, "\"infermeter\"");
}

/// A suite may start with a bracket, as JSON does, but no JSON goes on with a table's name.
bool starts_as_json(std::string_view text) {
  return text.starts_with('{') ||
         (text.starts_with('[') && !text.starts_with("[defaults") &&
          !(text.starts_with("[[") && text.size() > 2 && text[2] >= 'a' && text[2] <= 'z'));
}

std::string how_it_starts(std::string_view text) {
  const std::size_t end = text.find_first_of(std::string_view("\n\0", 2));
  return fmt::format(": it is not JSON, but starts with '{}'",
                     text.substr(0, std::min<std::size_t>(end, 20)));
}

/// Returns if `bytes` are meant as a result of ours, however damaged.
void reject_unless_ours(std::string_view bytes, const std::string& path) {
  const std::string decoded = decode_result(bytes, path);
  const std::string_view text = strip(decoded);
  if (claims_our_format(text)) return;
  const bool json = starts_as_json(text);
  if (const auto kind = json ? recognise_document(parse_json(decoded, fmt::format("'{}'", path)))
                             : recognise_text(text))
    reject_kind(path, *kind);
  reject(
      "'{}' is not an infermeter result{}. Name a file that run, ops, load or suite saved with "
      "`-o result.json`",
      path, json ? "" : how_it_starts(text));
}

}  // namespace

Result read_own_result(const std::string& path) {
  const MappedFile file(path, "the result");
  require_content(path, file.bytes());
  require_size(path, file.bytes(), limits::result_file_bytes);
  try {
    return parse_result(file.bytes(), path);
  } catch (const Error&) {
    reject_unless_ours(file.bytes(), path);
    throw;
  }
}

Result import_result(std::string_view bytes, const std::string& path) {
  require_content(path, bytes);
  require_size(path, bytes, limits::result_file_bytes);
  const std::string decoded = decode_result(bytes, path);
  const std::string_view text = strip(decoded);
  if (!starts_as_json(text)) {
    if (const auto kind = recognise_text(text)) reject_kind(path, *kind);
    reject_foreign(path, how_it_starts(text));
  }
  if (claims_our_format(text)) return parse_result(decoded, path);
  const Json document = parse_json(decoded, fmt::format("'{}'", path));
  if (document.is_array() && document.empty()) reject("'{}' holds no measurements", path);
  const auto kind = recognise_document(document);
  if (!kind) reject_foreign(path);
  if (kind->importer == nullptr) reject_kind(path, *kind);
  Result result;
  result.complete = true;
  result.cases = kind->importer(document, path);
  return result;
}

ForeignRecord::ForeignRecord(const Json& json, std::string where)
    : json_(&json), where_(std::move(where)) {
  if (!json.is_object()) reject("{} is not an object", where_);
}

bool ForeignRecord::has(const char* name) const {
  return json_->contains(name) && !json_->at(name).is_null();
}

const Json& ForeignRecord::field(const char* name) const {
  if (!has(name)) reject("{} has no '{}'", where_, name);
  return json_->at(name);
}

ForeignRecord ForeignRecord::record(const char* name) const {
  return {field(name), fmt::format("{}, '{}',", where_, name)};
}

void ForeignRecord::refuse(const char* name, std::string_view expected) const {
  reject("{} has {:.60} for '{}', which is not {}", where_, to_text(field(name)), name, expected);
}

std::string ForeignRecord::text(const char* name) const {
  if (!field(name).is_string()) refuse(name, "text");
  return field(name);
}

std::int64_t ForeignRecord::count(const char* name, std::int64_t least) const {
  const double value = field(name).is_number() ? field(name).get<double>() : -1;
  if (value < static_cast<double>(least) || value > static_cast<double>(limits::requests) ||
      value != std::floor(value)) {
    refuse(name, fmt::format("a count of at least {}", least));
  }
  return static_cast<std::int64_t>(value);
}

Seconds ForeignRecord::time(const char* name, Seconds unit) const {
  const Seconds value = unit * (field(name).is_number() ? field(name).get<double>() : -1);
  if (value < Seconds{} || value > limits::duration) refuse(name, "a time");
  return value;
}

Averages ForeignRecord::averages(std::int64_t samples, const char* min, const char* mean,
                                 const char* max, Seconds unit) const {
  const double centre = time(mean, unit).count();
  Averages figures{samples, centre, std::nullopt, time(min, unit).count(), time(max, unit).count(),
                   {centre}};
  if (centre <= 0) refuse(mean, "a time above zero");
  // The mean of equal values can come out a rounding error beyond them.
  constexpr double slack = 1 + 1e-9;
  if (figures.min > centre * slack || centre > figures.max * slack)
    refuse(mean, fmt::format("between '{}' and '{}'", min, max));
  return figures;
}

}  // namespace infermeter
