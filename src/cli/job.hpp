#pragma once

#include <functional>

#include "app/observer.hpp"
#include "cli/command.hpp"

namespace infermeter {

/// What every measuring command does around its job: checks the outputs, shows progress, saves as
/// it goes, prints the tables, applies the gates, and returns the exit status.
[[nodiscard]] int carry_out(const Arguments& arguments,
                            const std::function<Result(Observer&)>& job);

}  // namespace infermeter
