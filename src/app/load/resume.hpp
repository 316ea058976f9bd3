#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/observer.hpp"
#include "load/journal/load_state.hpp"
#include "load/schedule/request_list.hpp"

namespace infermeter {

/// Tells `--resume` whether a journal or a result is of the same job. It covers what decides the
/// requests, and leaves out what a user may need to change first, such as time-outs and
/// credentials.
class JobDigest {
 public:
  /// `body` is the content of `--body`. The workload must outlive the digest.
  JobDigest(const load::Workload& workload, const std::optional<std::string>& body);

  [[nodiscard]] std::string text(const Secrets& secrets) const;
  /// Says whether `stored` is this job's digest, as any release has made it.
  [[nodiscard]] bool matches(const std::string& stored, const Secrets& secrets) const;

 private:
  /// Returns a digest's unmasked start. It is made when needed, since prompts can fill a gigabyte.
  [[nodiscard]] std::string requests() const;

  std::string before_prompts_;
  const load::Workload& workload_;
  std::string after_prompts_;
  std::vector<std::string> contenders_;  ///< Each of these is masked by itself.
};

[[nodiscard]] std::string journal_path(const std::string& result_file);

/// Returns the saved result if `--resume` finds that the job is already complete.
[[nodiscard]] std::optional<Result> finished_result(const LoadPlan& plan, const JobDigest& digest,
                                                    Observer& observer);

/// Returns what the run that is resumed had found out from the servers, or else an empty object.
[[nodiscard]] Json earlier_preparation(const LoadPlan& plan, const JobDigest& digest,
                                       const Secrets& secrets);

/// Gives `state` its journal, which `--resume` replays first. `models` are those that were
/// discovered. Returns the lock that keeps other runs from the file.
[[nodiscard]] Descriptor open_journal(load::LoadState& state, const JobDigest& digest,
                                      std::span<const std::string> models, Observer& observer);

/// Says whether `--resume` would have requests to send, and so still needs the journal.
[[nodiscard]] bool has_work_left(std::span<const CaseResult> cases, const LoadPlan& plan);

}  // namespace infermeter
