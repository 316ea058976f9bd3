#pragma once

#include <span>
#include <string>

#include "model/result.hpp"

namespace infermeter {

/// One table for each metric that was compared, with a row for each case.
[[nodiscard]] std::string render_compare_cases(std::span<const CaseResult> cases,
                                               std::size_t width);

/// What differs in the environment, and what is on one side only. Empty if there is neither.
[[nodiscard]] std::string render_contrast(const Contrast& contrast, std::size_t width);

}  // namespace infermeter
