#pragma once

#include <string>
#include <vector>

#include "report/sources.hpp"

// What a reader should know first.
namespace infermeter {

/// One sentence that says what `cases` found.
[[nodiscard]] std::string state_answer(std::span<const CaseResult* const> cases,
                                       const Environment& environment);
[[nodiscard]] std::string state_answer(const Result& result);

/// A sentence for each reason not to take the answer at its word.
[[nodiscard]] std::vector<std::string> state_caveats(const Result& result);

}  // namespace infermeter
