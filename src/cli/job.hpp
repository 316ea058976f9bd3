#pragma once

#include <functional>

#include "app/observer.hpp"
#include "cli/command.hpp"

namespace infermeter {

void print_errors(const std::vector<std::string>& messages, std::string_view label = "error");
/// Prints the gates that failed or are undecided, and returns whether any failed.
[[nodiscard]] bool report_gates(const Result& result);

/// This is a command's own last step, which is told whether the result was saved. It returns the
/// errors that should make the exit status 1.
using FinishHook = std::function<std::vector<std::string>(const Result&, bool saved)>;

/// Does what every measuring command does around its job: checks the outputs, shows progress, saves
/// as it goes, prints the tables, applies the gates, and returns the exit status.
[[nodiscard]] int carry_out(const Arguments& arguments, const std::function<Result(Observer&)>& job,
                            const FinishHook& on_finish = {});

[[nodiscard]] int carry_out(const Arguments& arguments, Plan plan,
                            const FinishHook& on_finish = {});

}  // namespace infermeter
