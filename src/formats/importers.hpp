#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "base/limits.hpp"
#include "formats/archive.hpp"

// The readers of other tools' files share these.
namespace infermeter {

/// Reads one object of such a file. A field that is missing or makes no sense is refused by name.
class ForeignRecord {
 public:
  /// `where` starts the messages.
  ForeignRecord(const Json& json, std::string where) : json_(&json), where_(std::move(where)) {
    if (!json.is_object()) reject("{} is not an object", where_);
  }
  [[nodiscard]] bool has(const char* name) const {
    return json_->contains(name) && !json_->at(name).is_null();
  }
  [[nodiscard]] const Json& field(const char* name) const {
    if (!has(name)) reject("{} has no '{}'", where_, name);
    return json_->at(name);
  }
  [[nodiscard]] ForeignRecord record(const char* name) const {
    return {field(name), fmt::format("{}, '{}',", where_, name)};
  }
  [[noreturn]] void refuse(const char* name, std::string_view expected) const {
    reject("{} has {:.60} for '{}', which is not {}", where_, to_text(field(name)), name, expected);
  }
  [[nodiscard]] std::string text(const char* name) const {
    if (!field(name).is_string()) refuse(name, "text");
    return field(name);
  }
  [[nodiscard]] std::int64_t count(const char* name, std::int64_t least) const {
    const double value = field(name).is_number() ? field(name).get<double>() : -1;
    if (value < static_cast<double>(least) || value > static_cast<double>(limits::requests) ||
        value != std::floor(value)) {
      refuse(name, fmt::format("a count of at least {}", least));
    }
    return static_cast<std::int64_t>(value);
  }
  /// Reads a time of zero or more that is written in multiples of `unit`.
  [[nodiscard]] Seconds time(const char* name, Seconds unit) const {
    const Seconds value = unit * (field(name).is_number() ? field(name).get<double>() : -1);
    if (value < Seconds{} || value > limits::duration) refuse(name, "a time");
    return value;
  }

 private:
  const Json* json_;
  std::string where_;
};

using Importer = std::vector<CaseResult> (*)(const Json& document, const std::string& path);

/// Describes a kind of file that is not a result. `compare` reads those that have an importer.
struct ForeignKind {
  const char* what;
  const char* cure =
      "`infermeter compare BEFORE AFTER -o report.html` reads such files, beside each other or "
      "beside ours";
  Importer importer = nullptr;
};

/// Recognises the files of tools that this folder does not know. The caller hands it in.
struct ExtraFormats {
  const char* tools;  ///< Messages name these as the tools whose JSON is read.
  std::optional<ForeignKind> (*recognise_document)(const Json& document);
  std::optional<ForeignKind> (*recognise_text)(std::string_view start);
};

/// Tells whether `list` starts with an object that has the field.
[[nodiscard]] inline bool first_item_has(const Json& list, const char* name) {
  return list.is_array() && !list.empty() && list[0].contains(name);
}

}  // namespace infermeter
