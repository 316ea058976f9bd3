#pragma once

#include "cli/command.hpp"

namespace infermeter {

// The flags of clip_backends.py, which `run` takes beside its own.

[[nodiscard]] FlagGroup clip_flags();

/// Rewrites those that are only other names: as targets, with PyTorch first, and as inputs.
[[nodiscard]] Arguments translate_clip_flags(Arguments arguments);

/// Applies `--pytorch-model`, `--mode` and `--fp16` to the contenders that they are for.
void apply_clip_flags(const Arguments& arguments, std::vector<ContenderPlan>& contenders);

}  // namespace infermeter
