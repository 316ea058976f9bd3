#pragma once

#include <optional>
#include <span>

#include "cli/command.hpp"

namespace infermeter {

struct Invocation {
  const Subcommand* subcommand;
  Arguments arguments;
};

/// Gives nothing when the command line asked only for help or the version, which is then printed.
[[nodiscard]] std::optional<Invocation> parse_command_line(
    const std::vector<std::string>& command_line, std::span<const Subcommand> commands);

}  // namespace infermeter
