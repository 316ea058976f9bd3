#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/arguments.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Returns what `--names` gives in place of each of the `usual` names, or those without that flag.
/// The names are distinct with their secrets masked. `skipped` combinations are not among `usual`.
[[nodiscard]] std::vector<std::string> read_names(const Arguments& arguments,
                                                  std::vector<std::string> usual,
                                                  std::size_t skipped = 0);

/// Gives the contenders the names of `--names`, if there are any.
void apply_names(const Arguments& arguments, std::span<ContenderPlan> contenders,
                 std::size_t skipped = 0);

}  // namespace infermeter
