#pragma once

#include "app/observer.hpp"
#include "cluster/cluster.hpp"
#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Carries out `infermeter ops`, alone or as one rank of `cluster`.
[[nodiscard]] Result run_ops(const OpsPlan& plan, Observer& observer, Cluster* cluster);

}  // namespace infermeter
