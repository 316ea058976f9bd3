#pragma once

#include "app/compare/matching.hpp"

namespace infermeter::compare {

/// Warns of each way in which the two sides did not do the same work.
void warn_of_differences(const Match& match, CaseResult& result);

/// Warns of one side's runs that were left out or cut short, and repeats those of their own
/// warnings that bear on their times. `side` is "before" or "after".
void warn_of_runs(const RunSeries& series, const char* side, CaseResult& result);

/// Withholds a win of the side after, if its own run found its outputs wrong or its work undone.
void withhold_unearned_win(const RunSeries& after, CaseResult& result);

/// Lists what differs between the machines, runtimes and models of the two sides, or within one.
[[nodiscard]] std::vector<Difference> contrast_environments(std::span<const SavedResult> before,
                                                            std::span<const SavedResult> after);

}  // namespace infermeter::compare
