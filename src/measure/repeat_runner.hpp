#pragma once

#include <functional>
#include <map>
#include <vector>

#include "base/random.hpp"
#include "judge/repeat_rules.hpp"
#include "measure/case_record.hpp"
#include "measure/check/check_runner.hpp"
#include "measure/core_rotation.hpp"
#include "measure/warmup.hpp"
#include "measure/worker_pool.hpp"

namespace infermeter {

/// A contender ran out of memory while others were loaded, so it may yet fit alone.
struct MemoryConflict : std::exception {
  MemoryConflict(std::size_t index, std::string message)
      : contender(index), reason(std::move(message)) {}
  std::size_t contender;
  std::string reason;
};

/// All the repeats of a run share these.
struct RunContext {
  const Study& study;
  Bench& bench;
  WorkerPool& pool;
  Random& random;
  CoreRotation& cores;
};

/// Has one set of workers take turns at one case. A contender that fails becomes a failed row, and
/// the others go on.
class RepeatRunner : Uncopyable {
 public:
  RepeatRunner(RunContext context, CaseRecord& record, std::vector<std::size_t> contenders,
               std::int64_t repeat);

  /// Binds the case, makes the first call, and warms up.
  void prepare();
  /// `start_cost` is what loading and `prepare` took. These two throw an `Error` that ends the run
  /// if a rule of agreement fails.
  void check_before_timing(Seconds start_cost);
  void check_after_timing() { checks_.after_timing(); }
  /// Runs the timed rounds. `on_round` gets the share of them that is done.
  void measure(const RepeatRule& rule, const std::function<void(double)>& on_round);
  /// Runs rounds with an instrument other than the clock, for the contenders on a GPU.
  void profile(Probe probe);

 private:
  template <class Step>
  void attempt(std::size_t contender, Step step);
  [[nodiscard]] std::vector<std::size_t> alive() const;
  [[nodiscard]] Pace pace(std::size_t contender) const;
  [[nodiscard]] Limit call_limit() const { return {schedule_.timeout, "--timeout"}; }
  [[nodiscard]] WarmupRules warmup_rules(std::size_t contender) const;

  void note_outputs_to_borrow(Worker& worker, Limit limit);
  WarmupOutcome bind_and_warm(std::size_t contender);
  void take_turn(std::size_t contender, TurnRequest request);
  [[nodiscard]] std::int64_t common_calls(std::int64_t calls_left, std::int64_t rounds_done,
                                          double jitter) const;
  void sample_gpus();

  RunContext context_;
  CaseRecord& record_;
  const Schedule& schedule_;
  std::vector<std::size_t> contenders_;
  std::int64_t repeat_;
  CheckRunner checks_;
  /// Each contender had compiled so many times when its warm-up ended.
  std::map<std::size_t, std::int64_t> compilations_;
  int core_ = -1;  ///< The present round takes place on this core.
  bool crowded_ = false;
};

}  // namespace infermeter
