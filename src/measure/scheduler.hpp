#pragma once

#include <memory>
#include <vector>

#include "measure/repeat_runner.hpp"

namespace infermeter {

/// Carries out a study: for each repeat, fresh workers go through the cases that are not settled.
class Scheduler {
 public:
  Scheduler(const Study& study, Bench& bench);

  /// Throws `Interrupted`, or what `Bench::review` throws.
  void run();
  /// Returns what is known so far, and may be called at any moment.
  [[nodiscard]] std::vector<CaseResult> results() const;
  [[nodiscard]] bool has_measurements() const;

 private:
  void load_all();
  void advance(CaseRecord& record, std::int64_t repeat);
  [[nodiscard]] Seconds first_restart_share(const CaseRecord& record) const;
  void await_others(const CaseRecord& record);
  void run_case(CaseRecord& record, std::int64_t repeat);
  void run_one_by_one(CaseRecord& record, std::vector<std::size_t> contenders, std::int64_t repeat);
  void run_repeat(CaseRecord& record, std::vector<std::size_t> contenders, std::int64_t repeat);
  void trace_paired_cases();
  [[nodiscard]] RunContext context() { return {study_, bench_, pool_, random_, cores_}; }

  const Study& study_;
  Bench& bench_;
  WorkerPool pool_;
  Random random_;
  CoreRotation cores_;
  std::vector<CaseRecord> records_;
  std::vector<std::unique_ptr<RepeatRule>> rules_;
  Seconds start_cost_{};
  Seconds load_cost_{};
  Seconds stop_cost_{};   ///< The last set of workers took this long to end.
  Seconds check_cost_{};  ///< The checks of the present case and repeat have taken this long.
  bool others_awaited_ = false;  ///< It is reset for each case in each repeat.
};

}  // namespace infermeter
