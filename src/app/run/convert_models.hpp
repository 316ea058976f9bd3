#pragma once

#include "app/observer.hpp"
#include "app/resolution.hpp"
#include "plan/inputs.hpp"

namespace infermeter {

/// Points each contender that needs it at its converted model, or gives it the reason why there is
/// none. Moves the rows that calibrated int8 to the ends of `files`, and notes them in the plan.
/// Returns what the exported PyTorch models said of their inputs.
[[nodiscard]] std::vector<ModelInfo> convert_models(RunPlan& plan, InputFiles& files,
                                                    Resolution& resolution,
                                                    Environment& environment, Observer& observer);

}  // namespace infermeter
