#pragma once

#include "cli/command.hpp"
#include "plan/load_plan.hpp"

namespace infermeter {

/// Reads everything but the name of the result file.
[[nodiscard]] LoadPlan read_load_plan(const Arguments& arguments);

}  // namespace infermeter
