#pragma once

#include <functional>
#include <string>

#include "judge/output_judge.hpp"

namespace infermeter {

/// Loads the function of `--agree file.py:NAME` in a Python worker, which lasts as long as the
/// returned rule and is suspended between its calls. Any other rule gives an empty function.
[[nodiscard]] UserRule start_user_rule(const WorkerPlan& plan,
                                       std::function<void(const std::string&)> on_output,
                                       std::function<void()> on_wait);

}  // namespace infermeter
