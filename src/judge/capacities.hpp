#pragma once

#include "judge/comparisons.hpp"

namespace infermeter {

/// Gives the ratio of each row's capacity to the baseline's a verdict, and warns of rows that have
/// none or only a lower bound.
void compare_capacities(CaseResult& result, const Judging& judging, const ComparisonSetup& setup);

/// Decides `--fail-if-slower` on capacities, where the limit is on the time for each request.
[[nodiscard]] GateResult gate_capacity(GateResult gate, const CaseResult& result,
                                       const ContenderResult& baseline, const ContenderResult& row,
                                       double limit);

}  // namespace infermeter
