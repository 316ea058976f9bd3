#pragma once

#include "cli/command.hpp"
#include "plan/contenders.hpp"
#include "plan/plan.hpp"

namespace infermeter {

[[nodiscard]] std::vector<Flag> contender_flags();
[[nodiscard]] Flag names_flag();
[[nodiscard]] ContenderFlags read_contender_flags(const Arguments& arguments,
                                                  std::vector<std::string> targets);

[[nodiscard]] FlagGroup schedule_flags();
/// Fills in all but the contenders.
void read_worker_flags(const Arguments& arguments, WorkerPlan& plan);

[[nodiscard]] FlagGroup judging_flags();
[[nodiscard]] FlagGroup gate_flags();
/// Only `load` keeps what it takes to judge a high percentile.
enum class Tails : bool { refused, judged };
/// Reads the gates too.
[[nodiscard]] Judging read_judging(const Arguments& arguments, Tails tails = Tails::refused);

[[nodiscard]] FlagGroup output_flags();

[[nodiscard]] FlagGroup without(FlagGroup group, const std::string& long_name);
[[nodiscard]] Flag python_flag();
[[nodiscard]] std::uint64_t read_seed(const Arguments& arguments, const std::string& flag,
                                      std::uint64_t fallback);

}  // namespace infermeter
