#pragma once

#include <set>
#include <span>

#include "app/plan.hpp"
#include "formats/suite_file.hpp"
#include "plan/arguments.hpp"

namespace infermeter {

/// Describes a command that a suite can hold: `run`, `tune`, `ops` or `load`.
struct SuiteCommand {
  std::vector<Flag> flags;
  Plan (*read_plan)(const Arguments&) = nullptr;
};
using SuiteCommands = std::map<std::string, SuiteCommand>;

/// Holds an entry of a suite file as the command that it stands for.
struct SuiteEntry {
  std::string name;
  std::string command;
  std::size_t line = 0;
  Arguments arguments;
  std::map<std::string, std::size_t> flag_lines;
  std::set<std::string> own_flags;  ///< These come from its own table, and not from the defaults.

  // `plan_entries` fills in the rest.
  Plan plan;
  Outline outline;
  std::string digest;  ///< It covers all that decides the entry's measurements.
};

/// Applies the defaults and then `overrides`, and expands globs in the current folder. Refuses a
/// key that its command lacks, with its line.
[[nodiscard]] std::vector<SuiteEntry> read_entries(const SuiteFile& suite, const std::string& path,
                                                   const SuiteCommands& commands,
                                                   const Arguments& overrides);

/// Plans every entry, and checks it as far as is possible without measuring. A mistake is refused
/// with its line. `observer` hears of the files that the entries read, and of their secrets.
void plan_entries(std::span<SuiteEntry> entries, const std::string& path,
                  const SuiteCommands& commands, Observer& observer);

[[nodiscard]] bool any_checks_outputs(std::span<const SuiteEntry> entries);

}  // namespace infermeter
