#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Sets the case's `gates` to what those of `judging` say of it. A soak is always gated on its
/// result not changing.
void apply_gates(CaseResult& result, const Judging& judging);

/// One message for each contender of which more than `allowed` of the requests failed.
[[nodiscard]] std::vector<std::string> check_error_rates(std::span<const CaseResult> cases,
                                                         double allowed);

}  // namespace infermeter
