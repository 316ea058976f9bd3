#pragma once

#include "ops/efficiency.hpp"
#include "plan/contenders.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Returns the contenders that `--vary` and `--set` make of the operator suite.
[[nodiscard]] std::vector<ContenderPlan> expand_ops_contenders(ContenderFlags flags);

[[nodiscard]] std::vector<ops::Point> list_points(const OpsPlan& plan, bool on_gpu);
[[nodiscard]] std::string case_name(const ops::Point& point);
/// Refuses flags that a soak has no use for.
[[nodiscard]] std::int64_t soak_dim(const OpsPlan& plan, bool on_gpu);

/// Refuses unknown operations, but not a GPU that is missing.
[[nodiscard]] std::vector<std::string> ops_case_names(const OpsPlan& plan);

}  // namespace infermeter
