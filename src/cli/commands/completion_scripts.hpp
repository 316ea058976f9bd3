#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

// Each shell's completion script, made from the subcommands' data.
namespace infermeter {

[[nodiscard]] std::string bash_completion(std::span<const Subcommand> commands);
[[nodiscard]] std::string zsh_completion(std::span<const Subcommand> commands);
[[nodiscard]] std::string fish_completion(std::span<const Subcommand> commands);

}  // namespace infermeter
