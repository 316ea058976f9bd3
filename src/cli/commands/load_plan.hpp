#pragma once

#include "cli/command.hpp"
#include "plan/load_plan.hpp"

namespace infermeter {

/// Everything but the result file.
[[nodiscard]] LoadPlan read_load_plan(const Arguments& arguments);

}  // namespace infermeter
