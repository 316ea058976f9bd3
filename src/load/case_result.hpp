#pragma once

#include "load/request_stats.hpp"

namespace infermeter::load {

/// Returns the figures, verdicts and warnings of one case. `prompts` counts the distinct prompts.
[[nodiscard]] CaseResult case_result(const LoadPlan& plan, const LoadCase& point,
                                     const CaseStats& stats, std::size_t prompts);

}  // namespace infermeter::load
