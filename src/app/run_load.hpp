#pragma once

#include <string>

#include "app/observer.hpp"
#include "core/load_plan.hpp"
#include "core/result.hpp"

namespace infermeter {

/// Carries out `infermeter load`. The journal is left in place for the caller to remove once the
/// result is safe.
[[nodiscard]] Result run_load(const LoadPlan& plan, Observer& observer);

[[nodiscard]] std::string journal_path(const std::string& result_file);

}  // namespace infermeter
