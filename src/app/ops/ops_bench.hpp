#pragma once

#include "app/ops/ops_rank.hpp"
#include "app/resolution.hpp"

namespace infermeter {

/// Measures the plan's operations, or its soak, on one device. `header` is the result without its
/// cases, and `rank` is null unless others measure beside this.
[[nodiscard]] Result measure_ops(const OpsPlan& plan, std::optional<int> gpu,
                                 std::vector<ResolvedContender> resolved, Result header,
                                 Observer& observer, OpsRank* rank);

}  // namespace infermeter
