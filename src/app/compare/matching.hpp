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

}  // namespace infermeter::compare
