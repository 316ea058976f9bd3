#include "app/run/race.hpp"

#include "app/devices.hpp"
#include "app/environment.hpp"
#include "app/run/user_rule.hpp"
#include "device/gpu.hpp"
#include "judge/gates.hpp"
#include "measure/scheduler.hpp"
#include "measure/timed_loop.hpp"

namespace infermeter {
namespace {

class CallBackend final : public Backend {
 public:
  explicit CallBackend(const RacedFunction& function) : function_(function) {}

  void use_gpu(Gpu& /*gpu*/) override {}
  ModelInfo load() override { return {}; }
  void unbind() override {}
  void bind(Workload /*workload*/) override {}
  void call() override { function_.call(); }
  std::vector<Tensor> outputs() override { return function_.outputs; }
  BackendStatus status() override { return {function_.precision}; }

 private:
  const RacedFunction& function_;
};

/// Nothing can stop a call in this process, so it has no use for time-outs.
class LocalWorker final : public Worker {
 public:
  LocalWorker(const RacedFunction& function, Gpu* gpu, Timing timing)
      : backend_(function), loop_(backend_, gpu, timing) {}

  void await_start(Limit /*limit*/) override {}
  ModelInfo load(Limit /*limit*/) override { return backend_.load(); }
  void bind(Workload /*workload*/, Limit /*limit*/) override {}
  Seconds first_call(Limit /*limit*/) override { return loop_.run({}, nullptr).elapsed; }
  Turn take_turn(const TurnRequest& request, Limit /*limit*/) override {
    return loop_.run(request, nullptr);
  }
  Trial run_trial(TrialRequest /*request*/, Limit /*limit*/) override {
    return {backend_.outputs()};
  }
  WorkerStatus status(Limit /*limit*/) override { return {backend_.status(), {}}; }

 private:
  CallBackend backend_;
  TimedLoop<> loop_;
};

class LocalBench final : public Bench {
 public:
  LocalBench(const RacePlan& plan, const std::vector<RacedFunction>& functions,
             const std::function<void()>& between_rounds)
      : plan_(plan),
        functions_(functions),
        between_rounds_(between_rounds),
        gpu_(plan.gpu ? open_gpu(*plan.gpu) : nullptr) {}

  Seconds now() override { return std::chrono::steady_clock::now().time_since_epoch(); }
  std::unique_ptr<Worker> start(std::size_t contender) override {
    return std::make_unique<LocalWorker>(functions_[contender], gpu_.get(), plan_.timing);
  }
  void review(std::span<const ModelInfo* const> /*models*/) override {}
  Assignment assign(std::size_t /*case_index*/, std::size_t /*contender*/) override {
    return {{}, plan_.items};
  }
  RuleContext rule_context(std::size_t /*case_index*/) override { return {.user_rule = rule_}; }
  void report(const std::string& /*activity*/, std::optional<double> /*done*/) override {
    between_rounds_();
  }

 private:
  const RacePlan& plan_;
  const std::vector<RacedFunction>& functions_;
  const std::function<void()>& between_rounds_;
  std::unique_ptr<Gpu> gpu_;
  UserRule rule_ = start_user_rule(plan_, [](const std::string&) {}, between_rounds_);
};

}  // namespace

Result race(const RacePlan& plan, const std::vector<RacedFunction>& functions,
            const std::function<void()>& between_rounds) {
  Study study{{}, {CaseResult{"default"}}, plan.timing, plan.schedule, plan.judging};
  study.schedule.repeats = 1;
  // A turn costs no switch of process here, and shorter turns let less drift between them.
  study.schedule.turn_length = std::chrono::milliseconds(2);
  study.schedule.warmup_budget =
      std::min(study.schedule.warmup_budget, study.schedule.max_time / 10);
  // Our events would be on another stream than the calls, and tracing would slow the caller for
  // good.
  study.schedule.host_only = true;
  for (const RacedFunction& function : functions)
    study.contenders.push_back(
        {{function.name, "python", function.name, {}, device_name(plan.gpu)}, plan.gpu});

  Result result = begin_result(plan.gpu.has_value());
  result.environment.runtimes = plan.versions;
  result.order_seed = plan.schedule.order_seed;
  LocalBench bench(plan, functions, between_rounds);
  Scheduler scheduler(study, bench);
  scheduler.run();
  result.complete = true;
  result.cases = scheduler.results();
  // They share the process, and loading and the first call were the caller's.
  for (ContenderResult& row : result.cases[0].contenders) {
    row.load_time = row.first_call_time = std::nullopt;
    row.memory.reset();
  }
  apply_gates(result.cases[0], plan.judging);
  return result;
}

}  // namespace infermeter
