#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lower(std::string_view text);
[[nodiscard]] bool contains(std::string_view text, std::string_view part);
/// In any case: `extension` is in lower case, with its dot.
[[nodiscard]] bool has_extension(std::string_view path, std::string_view extension);
[[nodiscard]] std::string join(std::span<const std::string> parts, std::string_view separator);

[[nodiscard]] std::string replace_all(std::string_view text, std::string_view part,
                                      std::string_view with);

/// Splits at every `separator` and trims the parts.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);
/// Splits at commas outside quotes and brackets and trims the parts. Quotes are kept.
[[nodiscard]] std::vector<std::string> split_list(std::string_view text);
/// `text` without one pair of enclosing quotes.
[[nodiscard]] std::string_view unquote(std::string_view text);

/// The candidate that `word` is most plausibly a misspelling of.
[[nodiscard]] std::optional<std::string> nearest(std::string_view word,
                                                 std::span<const std::string> candidates);
/// "did you mean 'x'? " when there is a near candidate, then the list of all of them.
[[nodiscard]] std::string suggest(std::string_view word, std::span<const std::string> candidates);

}  // namespace infermeter
