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

/// Works like `carry_out`, but as one of the ranks where `mpirun` or `srun` has started several.
/// Only the first prints and saves, and `prepare`, which returns its last step, is called for that
/// one alone.
[[nodiscard]] int carry_out_together(
    Arguments arguments, Plan plan,
    const std::function<FinishHook(Arguments&, Plan&)>& prepare = {});

/// Returns the JSON result among the outputs of a command that can take hours and be resumed. If
/// there is none, one is added: a new one named for the time, which no other run can take, or with
/// `--resume` the last of this folder's that has a file ending in `left_behind`.
[[nodiscard]] std::string ensure_result_file(Arguments& arguments, const std::string& command,
                                             const std::string& left_behind);

}  // namespace infermeter
