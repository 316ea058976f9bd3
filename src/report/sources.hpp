#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/result.hpp"

// The results that an output shows, and where each came from.
namespace infermeter {

struct Source {
  std::string label;  ///< Its file; empty for the result of the running command.
  const Result* result;
};
using Sources = std::span<const Source>;

/// The cases of one kind in one entry of a suite.
struct CaseGroup {
  std::string entry;
  OpenEnum<CaseKind> kind;
  std::vector<const CaseResult*> cases;
};

/// A warning, and the names of the cases that gave it.
struct SharedWarning {
  const Warning* warning;
  std::string cases;  ///< Empty if all did.
};

using Facts = std::vector<std::pair<std::string, std::string>>;

/// In the order in which each first appears.
[[nodiscard]] std::vector<CaseGroup> group_cases(const Result& result);
/// Only the terminal's tables show a p99 of few samples, so only they need the note about it.
[[nodiscard]] std::vector<SharedWarning> gather_warnings(const Result& result,
                                                         bool shows_every_p99 = false);
/// A case's name; for the only case of a run, which has none, its targets.
[[nodiscard]] std::string case_title(const CaseResult& one);

/// The command as a shell would take it.
[[nodiscard]] std::string command_text(const Result& result);
[[nodiscard]] Facts environment_facts(const Result& result);
/// The model names of the devices that were measured; empty for servers.
[[nodiscard]] std::string hardware_text(const Result& result);
/// The lines that set one of several results apart in plain text; nothing for a lone one.
[[nodiscard]] std::string source_heading(Sources sources, const Source& source);

}  // namespace infermeter
