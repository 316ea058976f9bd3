#pragma once

#include "app/observer.hpp"
#include "core/contenders.hpp"
#include "core/plan.hpp"
#include "core/result.hpp"

namespace infermeter {

/// The contenders that `--vary` and `--set` make of the operator suite.
[[nodiscard]] std::vector<ContenderPlan> expand_ops_contenders(ContenderFlags flags);

/// Carries out `infermeter ops`.
[[nodiscard]] Result run_ops(OpsPlan plan, Observer& observer);

}  // namespace infermeter
