#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"

// The command of `--launch` never meets a shell, so these do the little that it needs of one.
namespace infermeter {

/// Splits a command at its spaces, with quotes and backslashes as in a shell. Nothing is expanded.
[[nodiscard]] std::vector<std::string> split_command(std::string_view command);

/// Puts each of `values` in place of its `{KEY}`. Other braces stay, and so does what a value
/// holds.
[[nodiscard]] std::string fill_in(std::string_view word, const Settings& values);

}  // namespace infermeter
