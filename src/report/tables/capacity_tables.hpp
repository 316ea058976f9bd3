#pragma once

#include <span>
#include <string>

#include "model/result.hpp"
#include "report/tables/table.hpp"

// These tables and sentences say how much load servers carry within their limits.
namespace infermeter {

[[nodiscard]] bool is_capacity_search(const CaseResult& one);
/// Gives "95% within ttft=500 ms", or nothing if the case has no limits.
[[nodiscard]] std::string describe_objectives(const CaseResult& one);
/// Gives "3.20 [2.91, 3.52]", "≥3.20" or "none".
[[nodiscard]] std::string describe_capacity(const ContenderResult& row);

[[nodiscard]] Table capacity_table(const CaseResult& one);
/// Lists every block of a search.
[[nodiscard]] Table trial_table(const CaseResult& one);
/// Has a row for each contender at each load. It is empty unless there are several loads.
[[nodiscard]] Table sweep_table(std::span<const CaseResult* const> cases);
/// Gives what the servers' own metrics say.
[[nodiscard]] Table server_metrics_table(const CaseResult& one);

/// Names the highest load that meets the limits, among contenders whose outputs are not known to
/// differ. It is empty unless the cases are of `load` and have limits.
[[nodiscard]] std::string state_best_load(std::span<const CaseResult* const> cases);

}  // namespace infermeter
