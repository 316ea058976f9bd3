#pragma once

#include "app/compare/series.hpp"
#include "plan/plan.hpp"

namespace infermeter::compare {

/// Reads one side's files, each of any kind that `import_result` knows.
[[nodiscard]] std::vector<SavedResult> read_sources(std::span<const std::string> paths);

/// Returns one case for each contender that both sides measured in a case, and the contrast between
/// the sides. It is partial if any source is. Refuses sides that have nothing in common.
/// The two rows of each case are named after `sides`.
[[nodiscard]] Result compare_results(std::span<const SavedResult> before,
                                     std::span<const SavedResult> after, const Judging& judging,
                                     const std::array<std::string, 2>& sides = {"before", "after"});

}  // namespace infermeter::compare
