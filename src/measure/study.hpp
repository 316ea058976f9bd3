#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/telemetry.hpp"
#include "measure/worker.hpp"
#include "model/result.hpp"

namespace infermeter {

struct StudyContender {
  ContenderResult row;  ///< Its name and what else is known before measuring.
  std::optional<int> gpu;
};

/// Every contender in every case.
struct Study {
  std::vector<StudyContender> contenders;
  std::vector<CaseResult> cases;  ///< Without contenders yet.
  Timing timing = Timing::compute;
  Schedule schedule;
  Judging judging;
  std::vector<std::string> compared{"latency"};    ///< The metrics that get a verdict.
  std::map<std::size_t, Schedule> case_schedules;  ///< For cases that differ from the rest.

  [[nodiscard]] const Schedule& schedule_for(std::size_t case_index) const {
    const auto own = case_schedules.find(case_index);
    return own == case_schedules.end() ? schedule : own->second;
  }
};

/// One contender's part in one case.
struct Assignment {
  Workload workload;
  std::int64_t items = 1;  ///< For each call.
};

/// All that the scheduler needs from outside itself. Tests supply fake workers and a fake clock.
class Bench {
 public:
  Bench() = default;
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  virtual ~Bench() = default;

  virtual Seconds now() = 0;
  virtual std::unique_ptr<Worker> start(std::size_t contender) = 0;
  /// Once, when all have loaded; null stands for one that could not. It may throw to end the run.
  virtual void review(std::span<const ModelInfo* const> models) = 0;
  /// Throws `Error` to fail this row alone.
  virtual Assignment assign(std::size_t case_index, std::size_t contender) = 0;
  virtual GpuSample sample(int gpu) { return sample_gpu(gpu); }
  /// Called only while every worker is suspended, so this is the moment to draw and to save.
  /// An empty `done` leaves the share of the run that is done as it was.
  virtual void report(const std::string& activity, std::optional<double> done) = 0;

  // For studies that run side by side. In each repeat, each is called once for every case.
  /// Just before the timed rounds.
  virtual void await_others(std::size_t /*case_index*/) {}
  virtual void share(std::size_t /*case_index*/, const std::function<CaseResult()>& /*so_far*/) {}
  /// Before each repeat: whether any of the studies needs it.
  virtual bool any_goes_on(bool this_one_does) { return this_one_does; }
};

}  // namespace infermeter
