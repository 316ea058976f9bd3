#pragma once

#include <set>
#include <span>

#include "cli/command.hpp"
#include "formats/suite_file.hpp"

namespace infermeter {

/// An entry of a suite file as the command that it stands for.
struct EntryCommand {
  std::string name;
  std::shared_ptr<const Subcommand> command;
  Arguments arguments;
  std::size_t line = 0;
  std::map<std::string, std::size_t> lines;  ///< By flag.
  std::set<std::string> own_flags;           ///< Those of its own table, and not of the defaults.

  /// The line of the flag that `message` is about, or else the entry's own.
  [[nodiscard]] std::size_t line_of(const std::string& message) const;
};

/// Applies the defaults and then `overrides`, and expands globs in the current folder. Refuses a
/// key that its command lacks, with its line.
[[nodiscard]] std::vector<EntryCommand> read_entries(const SuiteFile& suite,
                                                     const std::string& path,
                                                     const Arguments& overrides);

}  // namespace infermeter
