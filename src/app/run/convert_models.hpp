#pragma once

#include "app/observer.hpp"
#include "app/resolution.hpp"
#include "plan/inputs.hpp"

namespace infermeter {

/// Points each contender that needs it at its converted model, or gives it the reason why there is
/// none. Returns what the exported PyTorch models said of their inputs.
[[nodiscard]] std::vector<ModelInfo> convert_models(const RunPlan& plan, const InputFiles& files,
                                                    Resolution& resolution,
                                                    Environment& environment, Observer& observer);

}  // namespace infermeter
