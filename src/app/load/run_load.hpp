#pragma once

#include <string>

#include "app/observer.hpp"
#include "cluster/cluster.hpp"
#include "model/result.hpp"
#include "plan/load_plan.hpp"

namespace infermeter {

/// Carries out `infermeter load`. The journal is left in place for the caller to remove once the
/// result is safe.
[[nodiscard]] Result run_load(const LoadPlan& plan, Observer& observer, Cluster* cluster);

/// Refuses bad prompts, URLs and fields, and returns a digest of the requests.
[[nodiscard]] std::string check_load(const LoadPlan& plan, Observer& observer);

/// Whether `--resume` would have requests to send, and so still needs the journal.
[[nodiscard]] bool has_work_left(std::span<const CaseResult> cases, const LoadPlan& plan);

[[nodiscard]] std::string journal_path(const std::string& result_file);

}  // namespace infermeter
