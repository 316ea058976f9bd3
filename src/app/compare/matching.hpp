#pragma once

#include "app/compare/series.hpp"

namespace infermeter::compare {

struct Match {
  const RunSeries* before;
  const RunSeries* after;
};

struct Matching {
  std::vector<Match> matches;  ///< They are in the order of the files before.
  std::vector<std::string> only_before;
  std::vector<std::string> only_after;
};

/// Pairs cases, and then their contenders, by ever looser rules. A rule pairs two only if neither
/// has another candidate under it.
[[nodiscard]] Matching match(std::span<const CaseSeries> before, std::span<const CaseSeries> after);

/// Returns a case's name, or its parameters if it has no name of its own.
[[nodiscard]] std::string case_label(const CaseResult& result);

/// Returns a contender's name, with its model even if its rivals had the same one.
[[nodiscard]] std::string full_name(const Run& run);

/// Warns of each way in which the two sides did not do the same work.
void warn_of_differences(const Match& match, CaseResult& result);

/// Warns of one side's runs that were left out or cut short, and repeats those of their own
/// warnings that bear on their times. `side` is "before" or "after".
void warn_of_runs(const RunSeries& series, const char* side, CaseResult& result);

/// Lists what differs between the machines, runtimes and models of the two sides, or within one.
[[nodiscard]] std::vector<Difference> contrast_environments(std::span<const SavedResult> before,
                                                            std::span<const SavedResult> after);

}  // namespace infermeter::compare
