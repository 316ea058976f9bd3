#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/result.hpp"

// These types and functions describe the results that an output shows, and where each came from.
namespace infermeter {

struct Source {
  std::string label;  ///< This names its file, and is empty for the running command's result.
  const Result* result;
};
using Sources = std::span<const Source>;

/// A group holds the cases of one kind in one entry of a suite.
struct CaseGroup {
  std::string entry;
  OpenEnum<CaseKind> kind;
  std::vector<const CaseResult*> cases;
};

/// Several cases may give the same warning, which is then shown once.
struct SharedWarning {
  const Warning* warning;
  std::string cases;  ///< This names the cases that gave it, unless all did.

  [[nodiscard]] std::string sentence() const {
    return (cases.empty() ? "" : cases + ": ") + warning->message;
  }
};

using Facts = std::vector<std::pair<std::string, std::string>>;

/// Returns the groups in the order in which each first appears.
[[nodiscard]] std::vector<CaseGroup> group_cases(const Result& result);
/// Only the terminal's tables show a p99 of few samples, so only they need the note about it.
[[nodiscard]] std::vector<SharedWarning> gather_warnings(const Result& result,
                                                         bool shows_every_p99 = false);
/// Returns a case's name, or the targets of a run's only case in place of "default".
[[nodiscard]] std::string case_title(const CaseResult& one);

/// Writes the command as a shell would take it.
[[nodiscard]] std::string command_text(const Result& result);
[[nodiscard]] Facts environment_facts(const Result& result);
/// Lists the model names of the devices that were measured, which leaves out servers.
[[nodiscard]] std::string hardware_text(const Result& result);

}  // namespace infermeter
