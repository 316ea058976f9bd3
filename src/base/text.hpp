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
/// Ignores the case of `path`. `extension` must be in lower case, with its dot.
[[nodiscard]] bool has_extension(std::string_view path, std::string_view extension);
[[nodiscard]] std::string join(std::span<const std::string> parts, std::string_view separator);

[[nodiscard]] std::string replace_all(std::string_view text, std::string_view part,
                                      std::string_view with);

/// Splits at every `separator` and trims the parts.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);
/// Splits at commas outside quotes and brackets and trims the parts. Quotes are kept.
[[nodiscard]] std::vector<std::string> split_list(std::string_view text);
/// Removes one pair of enclosing quotes.
[[nodiscard]] std::string_view unquote(std::string_view text);

/// Returns the candidate that `word` is most plausibly a misspelling of.
[[nodiscard]] std::optional<std::string> nearest(std::string_view word,
                                                 std::span<const std::string> candidates);
/// Lists the candidates, after "did you mean 'x'? " if one of them is near.
[[nodiscard]] std::string suggest(std::string_view word, std::span<const std::string> candidates);
/// Refuses `text` as the value of the flag or key `what`, and suggests one of `choices`.
[[noreturn]] void reject_choice(std::string_view what, std::string_view text,
                                std::span<const std::string> choices);

}  // namespace infermeter
