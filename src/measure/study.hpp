#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/uncopyable.hpp"
#include "device/power.hpp"
#include "device/telemetry.hpp"
#include "judge/output_judge.hpp"
#include "measure/worker.hpp"
#include "model/result.hpp"
#include "plan/inputs.hpp"

namespace infermeter {

struct StudyContender {
  ContenderResult row;  ///< It holds the name, and whatever else is known before measuring.
  std::optional<int> gpu;
};

/// A study measures every contender in every case.
struct Study {
  std::vector<StudyContender> contenders;
  std::vector<CaseResult> cases;  ///< They have no contenders yet.
  Timing timing = Timing::compute;
  Schedule schedule;
  Judging judging;
  std::map<std::size_t, Schedule> case_schedules;  ///< These replace `schedule` for their cases.

  [[nodiscard]] const Schedule& schedule_for(std::size_t case_index) const {
    const auto own = case_schedules.find(case_index);
    return own == case_schedules.end() ? schedule : own->second;
  }
};

/// An assignment is what one contender has to do in one case.
struct Assignment {
  Workload workload;
  std::int64_t items = 1;                ///< Each call handles so many items.
  std::optional<ResolvedInputs> inputs;  ///< The checks make other values from these.
};

/// The scheduler reaches the world only through this, so tests can fake the workers and the clock.
class Bench : public Interface {
 public:
  virtual Seconds now() = 0;
  virtual std::unique_ptr<Worker> start(std::size_t contender) = 0;
  /// Checks the models once all have loaded, and may throw to end the run. One that failed is null.
  virtual void review(std::span<const ModelInfo* const> models) = 0;
  /// Throws `Error` to fail this row alone.
  virtual Assignment assign(std::size_t case_index, std::size_t contender) = 0;
  /// Returns what the rules of agreement may know about a case. Call it after `assign`.
  virtual RuleContext rule_context(std::size_t /*case_index*/) { return {}; }
  virtual GpuSample sample(int gpu) { return sample_gpu(gpu); }
  /// Runs `work`, and returns the steps of the GPU's counter of energy by the clock of `now`.
  virtual std::vector<EnergyStep> watch(int gpu, const std::function<void()>& work) {
    return watch_energy({&gpu, 1}, work).front();
  }
  virtual void sleep(Seconds time) { std::this_thread::sleep_for(time); }
  virtual std::optional<CoreTimes> core_times() { return std::nullopt; }
  /// Lists the cores on which the rounds take place in turn.
  virtual std::vector<int> cores() { return {}; }
  /// This is called only while every worker is suspended, so it is the moment to draw and to save.
  /// An empty `done` leaves the share of the run that is done as it was.
  virtual void report(const std::string& activity, std::optional<double> done) = 0;

  // Studies that run side by side override the rest. In each repeat, the first two are called once
  // for every case.
  /// Waits for the other studies, just before the timed rounds.
  virtual void await_others(std::size_t /*case_index*/) {}
  virtual void share(std::size_t /*case_index*/, const std::function<CaseResult()>& /*so_far*/) {}
  /// Says, before each repeat, whether any of the studies needs it.
  virtual bool any_goes_on(bool this_one_does) { return this_one_does; }
};

}  // namespace infermeter
