#pragma once

#include "cli/command.hpp"
#include "load/apis/api.hpp"
#include "plan/load_plan.hpp"

// These are the flags of `load` that say what its requests hold.
namespace infermeter {

[[nodiscard]] FlagGroup workload_flags();

/// Says whether a flag asks for generated text, which makes chat the API by default.
[[nodiscard]] bool asks_for_text(const Arguments& arguments);

/// Fills in the prompts and their lengths, and crosses the plan's cases with the lists among them.
void read_workload_flags(const Arguments& arguments, const load::ServerApi& api, LoadPlan& plan);

}  // namespace infermeter
