#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "load/reply.hpp"

// What the readers of JSON replies share.
namespace infermeter::load {

using Element = simdjson::dom::element;
using Found = simdjson::simdjson_result<Element>;

/// The result is valid until this thread parses again.
[[nodiscard]] Found parse_reply(std::string_view text);

/// Returns the value if it is there and of that type.
template <class T>
[[nodiscard]] std::optional<T> as(Found found) {
  T value{};
  return found.get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

/// Returns the items of a list, and none of anything else.
[[nodiscard]] std::vector<Found> items_of(Found list);

/// Returns the message of an error object, in any of the forms that servers use.
[[nodiscard]] std::optional<std::string> error_in(Found document);
/// Returns a count of tokens, unless it is none or cannot be believed.
[[nodiscard]] std::optional<std::int64_t> token_count(Found found);
/// Parses a whole body, or fails the reply with the reason, which may be the server's own error.
[[nodiscard]] std::optional<Found> parse_or_fail(std::string_view body, Reply& reply);
/// Notes the time and memory that the server says it used.
void read_server_figures(Found document, Reply& reply);

}  // namespace infermeter::load
