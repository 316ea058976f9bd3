#pragma once

#include "cli/command.hpp"
#include "plan/contenders.hpp"
#include "plan/plan.hpp"

// The flags that measuring commands share.
namespace infermeter {

[[nodiscard]] std::vector<Flag> contender_flags();
[[nodiscard]] ContenderFlags read_contender_flags(const Arguments& arguments,
                                                  std::vector<std::string> targets);

[[nodiscard]] FlagGroup schedule_flags();
/// Fills in all but the contenders.
void read_worker_flags(const Arguments& arguments, WorkerPlan& plan);

[[nodiscard]] FlagGroup judging_flags();
[[nodiscard]] FlagGroup gate_flags();
/// The gates too.
[[nodiscard]] Judging read_judging(const Arguments& arguments);
/// Refuses gates that have nothing to compare, and so would always pass.
void set_comparisons(Gates& gates, std::int64_t comparisons);
/// Refuses `--require-agreement` where it would pass without having checked anything.
void require_outputs_to_compare(const Gates& gates, bool there_are);

[[nodiscard]] FlagGroup output_flags();

[[nodiscard]] FlagGroup without(FlagGroup group, const std::string& long_name);
[[nodiscard]] Flag python_flag();
[[nodiscard]] std::uint64_t read_seed(const Arguments& arguments, const std::string& flag,
                                      std::uint64_t fallback);

}  // namespace infermeter
