#pragma once

#include "app/observer.hpp"
#include "load/journal/job_digest.hpp"
#include "load/journal/load_state.hpp"

namespace infermeter {

[[nodiscard]] std::string journal_path(const std::string& result_file);

/// Returns the saved result if `--resume` finds that the job is already complete.
[[nodiscard]] std::optional<Result> finished_result(const LoadPlan& plan,
                                                    const load::JobDigest& digest,
                                                    Observer& observer);

/// Gives `state` its journal, which `--resume` replays first. `models` are those that were
/// discovered. Returns the lock that keeps other runs from the file.
[[nodiscard]] Descriptor open_journal(load::LoadState& state, const load::JobDigest& digest,
                                      std::span<const std::string> models, Observer& observer);

/// Says whether `--resume` would have requests to send, and so still needs the journal.
[[nodiscard]] bool has_work_left(std::span<const CaseResult> cases, const LoadPlan& plan);

}  // namespace infermeter
