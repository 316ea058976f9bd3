#pragma once

#include "plan/arguments.hpp"
#include "plan/load_plan.hpp"

// `run` takes the flags of clip_backends.py beside its own, and `ops` the --log of op_costs.py.
namespace infermeter {

[[nodiscard]] FlagGroup clip_flags();
/// Rewrites `--image-size 560 560` on a command line as `--image-size 560x560`.
[[nodiscard]] std::vector<std::string> join_image_size(std::vector<std::string> words);
/// Rewrites the flags that are only other names: as targets, with PyTorch first, and as inputs.
[[nodiscard]] Arguments translate_clip_flags(Arguments arguments);
/// Applies `--pytorch-model`, `--mode` and `--fp16` to the contenders that they are for.
void apply_clip_flags(const Arguments& arguments, std::vector<ContenderPlan>& contenders,
                      std::string (*backend_of)(const ContenderPlan&));

[[nodiscard]] Flag cost_log_flag();
/// Rewrites `--log FILE` as an output.
[[nodiscard]] Arguments translate_cost_log(Arguments arguments);

/// Refuses, before anything is measured, a plan whose result the `image-ab` format cannot hold.
void require_image_ab_plan(const LoadPlan& plan);

}  // namespace infermeter
