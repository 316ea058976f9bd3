#pragma once

#include <simdjson.h>

#include <functional>
#include <string>
#include <string_view>

// These read JSON a record at a time, so that a large file needs no memory beside its own.
namespace infermeter {

/// Makes JSON of what Python and people also write: NaN and Infinity, comments, and a comma after
/// the last item. Lines keep their numbers.
[[nodiscard]] std::string strict_json(std::string_view text);

/// Returns the length of the object, list or string that `text` starts with, by its brackets and
/// quotes alone. That of anything else is its line's, and that of a value without an end is all.
[[nodiscard]] std::size_t json_value_length(std::string_view text);

/// The record is valid during the call, and starts on `line`. Returning false ends the reading.
using TakeRecord = std::function<bool(simdjson::dom::element record, std::size_t line)>;

/// Reads the items of one list, or else values that follow each other, as in JSON Lines.
void for_each_json_record(std::string_view text, const std::string& path, const TakeRecord& take);

}  // namespace infermeter
