#pragma once

#include <string>
#include <vector>

#include "app/plan.hpp"
#include "plan/arguments.hpp"

namespace infermeter {

/// Users' scripts rely on these exit statuses.
namespace exit_status {
inline constexpr int measured = 0;
inline constexpr int not_measured = 1;
inline constexpr int bad_input = 2;
inline constexpr int gate_failed = 3;
inline constexpr int interrupted = 130;
}  // namespace exit_status

/// Describes a subcommand as data. Its parser, its help and its completion are made from this.
struct Subcommand {
  std::string name;
  std::string summary;
  std::vector<FlagGroup> groups;
  std::string examples;
  int (*execute)(const Arguments&) = nullptr;
  /// Only the commands that a suite can hold have it.
  Plan (*read_plan)(const Arguments&) = nullptr;
  /// The help shows the flags of these long names first, in a group of their own.
  std::vector<std::string> common = {};

  [[nodiscard]] std::vector<Flag> flags() const {
    std::vector<Flag> all;
    for (const FlagGroup& group : groups)
      all.insert(all.end(), group.flags.begin(), group.flags.end());
    return all;
  }
};

[[nodiscard]] Subcommand run_command();
[[nodiscard]] Subcommand tune_command();
[[nodiscard]] Subcommand ops_command();
[[nodiscard]] Subcommand load_command();
[[nodiscard]] Subcommand suite_command();
[[nodiscard]] Subcommand report_command();
[[nodiscard]] Subcommand compare_command();
[[nodiscard]] Subcommand doctor_command();
[[nodiscard]] Subcommand completion_command();

[[nodiscard]] std::vector<Subcommand> subcommands();
/// Parses a command line, carries out its subcommand, and returns the exit status.
[[nodiscard]] int run_command_line(const std::vector<std::string>& command_line);

}  // namespace infermeter
