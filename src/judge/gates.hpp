#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Decides each gate of `judging` for the case, and saves the outcomes in its `gates`. A soak is
/// always gated on its result not changing.
void apply_gates(CaseResult& result, const Judging& judging);

/// Returns one message for each contender of which more than `allowed` of the requests failed.
[[nodiscard]] std::vector<std::string> check_error_rates(std::span<const CaseResult> cases,
                                                         double allowed);

}  // namespace infermeter
