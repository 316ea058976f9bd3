#pragma once

#include <span>
#include <string>

#include "model/result.hpp"

namespace infermeter {

/// Cases of `infermeter ops`: one table for each size.
[[nodiscard]] std::string render_ops_cases(std::span<const CaseResult> cases,
                                           const Environment& environment, std::size_t width);

}  // namespace infermeter
