#pragma once

#include <string>

#include "app/observer.hpp"
#include "cluster/cluster.hpp"
#include "plan/load_plan.hpp"

namespace infermeter {

/// Carries out `infermeter load`. The journal is left in place for the caller to remove once the
/// result is safe.
[[nodiscard]] Result run_load(const LoadPlan& plan, Observer& observer, Cluster* cluster);

/// Refuses bad prompts, URLs and fields, and returns a digest of the requests.
[[nodiscard]] std::string check_load(const LoadPlan& plan, Observer& observer);

}  // namespace infermeter
