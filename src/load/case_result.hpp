#pragma once

#include "load/request_stats.hpp"

namespace infermeter::load {

/// The figures, verdicts and warnings of one case. `prompts` is how many distinct ones there are.
[[nodiscard]] CaseResult case_result(const LoadPlan& plan, const LoadCase& point,
                                     const CaseStats& stats, std::size_t prompts);

}  // namespace infermeter::load
