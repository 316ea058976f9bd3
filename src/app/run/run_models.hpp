#pragma once

#include "app/observer.hpp"
#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Refuses files that are missing or unfit, and returns a digest of their content.
[[nodiscard]] std::string check_models(const RunPlan& plan, Observer& observer);

/// Carries out `infermeter run`. Throws `Error` for bad input that stops it from starting; a
/// contender's failure is a row in the result.
[[nodiscard]] Result run_models(const RunPlan& asked, Observer& observer);

}  // namespace infermeter
