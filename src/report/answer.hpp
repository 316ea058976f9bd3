#pragma once

#include <string>
#include <vector>

#include "report/sources.hpp"

// These functions say what a reader should know first.
namespace infermeter {

/// Says in one sentence what `cases` found.
[[nodiscard]] std::string state_answer(std::span<const CaseResult* const> cases,
                                       const Environment& environment);
[[nodiscard]] std::string state_answer(const Result& result);

/// Gives a sentence for each reason not to take the answer at its word.
[[nodiscard]] std::vector<std::string> state_caveats(const Result& result);

}  // namespace infermeter
