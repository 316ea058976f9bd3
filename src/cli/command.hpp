#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "app/plan.hpp"
#include "base/text.hpp"

namespace infermeter {

/// The exit statuses, which scripts rely on.
namespace exit_status {
inline constexpr int measured = 0;
inline constexpr int not_measured = 1;
inline constexpr int bad_input = 2;
inline constexpr int gate_failed = 3;
inline constexpr int interrupted = 130;
}  // namespace exit_status

struct Flag {
  std::string names;  ///< "-o,--output", or a bare word for the positional arguments.
  /// What follows it in the help; empty for a switch. One that ends in "..." takes several words.
  /// Completion offers the choices of "a|b", and paths for FILE, PATH and DIR.
  std::string value;
  std::string help;
  bool repeatable = false;

  [[nodiscard]] std::string long_name() const { return names.substr(names.rfind(',') + 1); }
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

/// What the user typed, by each flag's long name. A switch that was given has one empty value.
class Arguments {
 public:
  std::vector<std::string> command_line;
  std::map<std::string, std::vector<std::string>> values;

  [[nodiscard]] bool has(const std::string& name) const { return values.contains(name); }
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const {
    return has(name) ? values.at(name) : std::vector<std::string>{};
  }
  /// The items of all of a flag's comma-separated values.
  [[nodiscard]] std::vector<std::string> list(const std::string& name) const {
    return has(name) ? split_list(join(values.at(name), ",")) : std::vector<std::string>{};
  }
  [[nodiscard]] std::optional<std::string> last(const std::string& name) const {
    return has(name) ? std::optional(values.at(name).back()) : std::nullopt;
  }
};

/// A subcommand as data, from which its parser and its help are made.
struct Subcommand {
  std::string name;
  std::string summary;
  std::vector<FlagGroup> groups;
  std::string examples;
  int (*execute)(const Arguments&) = nullptr;
  Plan (*read_plan)(const Arguments&) = nullptr;  ///< For the commands that a suite can hold.

  [[nodiscard]] std::vector<Flag> flags() const {
    std::vector<Flag> all;
    for (const FlagGroup& group : groups)
      all.insert(all.end(), group.flags.begin(), group.flags.end());
    return all;
  }
};

[[nodiscard]] Subcommand run_command();
[[nodiscard]] Subcommand ops_command();
[[nodiscard]] Subcommand load_command();
[[nodiscard]] Subcommand suite_command();
[[nodiscard]] Subcommand report_command();
[[nodiscard]] Subcommand compare_command();
[[nodiscard]] Subcommand doctor_command();
[[nodiscard]] Subcommand completion_command();

[[nodiscard]] std::vector<Subcommand> subcommands();

}  // namespace infermeter
