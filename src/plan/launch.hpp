#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"

// `--launch` and a compiler's flags never meet a shell, so these do the little that they need of
// one.
namespace infermeter {

/// Splits text at its spaces, with quotes and backslashes as in a shell. Nothing is expanded.
/// `what` is the flag or key that an error blames.
[[nodiscard]] std::vector<std::string> split_words(std::string_view text, const std::string& what);
/// Splits the value of `--launch`, and refuses what is no command.
[[nodiscard]] std::vector<std::string> split_command(std::string_view command);

/// Puts each of `values` in place of its `{KEY}`. Other braces stay, and so does what a value
/// holds.
[[nodiscard]] std::string fill_in(std::string_view word, const Settings& values);

}  // namespace infermeter
