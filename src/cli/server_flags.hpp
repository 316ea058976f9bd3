#pragma once

#include "cli/command.hpp"
#include "load/apis/api.hpp"
#include "plan/load_plan.hpp"

// These are the flags of `load` for choosing a set-up: starting servers, finding their capacity,
// and checking their answers.
namespace infermeter {

[[nodiscard]] FlagGroup launch_flags();
[[nodiscard]] FlagGroup capacity_flags();
[[nodiscard]] FlagGroup answer_flags();

/// Makes the plan's contenders of the URLs and of `--launch`.
void read_servers(const Arguments& arguments, LoadPlan& plan);
// These two need the rest of the plan.
void read_capacity_flags(const Arguments& arguments, LoadPlan& plan);
void read_answer_flags(const Arguments& arguments, const load::ServerApi& api, LoadPlan& plan);

}  // namespace infermeter
