#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace infermeter {

struct Flag {
  std::string names;  ///< Write "-o,--output", or a bare word for the positional arguments.
  /// This placeholder is empty for a switch, and ends in "..." if the flag takes several words.
  /// Completion offers the choices of "a|b", and paths for FILE, PATH and DIR.
  std::string value;
  std::string help;
  bool repeatable = false;
  /// A suite's defaults do not reach it, since released suites meant them for another command.
  bool only_from_entry = false;

  [[nodiscard]] std::string long_name() const { return names.substr(names.rfind(',') + 1); }
  [[nodiscard]] bool is_positional() const { return !names.starts_with('-'); }
  [[nodiscard]] bool is_switch() const { return value.empty() && !is_positional(); }
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;

  /// Gives a shared flag the help that fits one command.
  void reword(const std::string& names, const std::string& help) {
    for (Flag& flag : flags) {
      if (flag.names == names) flag.help = help;
    }
  }
};

/// Holds what the user typed, by each flag's long name. A switch has one value if it was given.
struct Arguments {
  std::vector<std::string> command_line;
  std::map<std::string, std::vector<std::string>> values;

  [[nodiscard]] bool has(const std::string& name) const { return values.contains(name); }
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const {
    return has(name) ? values.at(name) : std::vector<std::string>{};
  }
  /// Returns the items of all of a flag's comma-separated values.
  [[nodiscard]] std::vector<std::string> list(const std::string& name) const {
    return has(name) ? split_list(join(values.at(name), ",")) : std::vector<std::string>{};
  }
  [[nodiscard]] std::optional<std::string> last(const std::string& name) const {
    return has(name) ? std::optional(values.at(name).back()) : std::nullopt;
  }
  /// Sets `field` to `parse(value, name, extra...)` of the flag's last value, if it has one.
  void read(const std::string& name, auto& field, auto parse, auto... extra) const {
    if (has(name)) field = parse(values.at(name).back(), name, extra...);
  }
};

}  // namespace infermeter
