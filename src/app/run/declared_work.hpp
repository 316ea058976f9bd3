#pragma once

#include "app/observer.hpp"
#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Gives rates to the rows of each case in which a kernel has declared its bytes or its FLOPs, and
/// measures the ceilings for them as `ops` does.
void add_declared_rates(Result& result, const RunPlan& plan, Observer& observer);

}  // namespace infermeter
