#pragma once

#include "plan/arguments.hpp"
#include "plan/plan.hpp"

// `run` and `tune` share these flags.
namespace infermeter {

[[nodiscard]] Flag timing_flag();
[[nodiscard]] Flag device_flag();
[[nodiscard]] FlagGroup input_flags();
/// Adds the rules of agreement to the flags for judging.
[[nodiscard]] FlagGroup agreement_flags();

/// Fills in all but the contenders.
void read_model_flags(const Arguments& arguments, RunPlan& plan);

}  // namespace infermeter
