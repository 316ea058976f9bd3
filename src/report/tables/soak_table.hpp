#pragma once

#include <string>

#include "model/result.hpp"

namespace infermeter {

/// A soak: its outcome, and about ten points of its timeline.
[[nodiscard]] std::string render_soak_case(const CaseResult& result, const Environment& environment,
                                           std::size_t width);

}  // namespace infermeter
