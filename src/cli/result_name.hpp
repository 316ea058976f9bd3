#pragma once

#include "cli/command.hpp"

namespace infermeter {

/// Returns the JSON result among the outputs of a command that can take hours and be resumed. If
/// there is none, one is added: a new one named for the time, which no other run can take, or with
/// `--resume` the last of this folder's that has a file ending in `left_behind`.
[[nodiscard]] std::string ensure_result_file(Arguments& arguments, const std::string& command,
                                             const std::string& left_behind);

}  // namespace infermeter
