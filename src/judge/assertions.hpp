#pragma once

#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// A figure that was not measured fails.
[[nodiscard]] GateResult check_assertion(const Assertion& assertion, const CaseResult& result,
                                         const ContenderResult& row);

}  // namespace infermeter
