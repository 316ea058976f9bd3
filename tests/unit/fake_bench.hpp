#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "measure/scheduler.hpp"
#include "support.hpp"

namespace infermeter {

/// Supplies workers whose calls take what a function says, on a clock that only they advance.
class FakeBench final : public Bench {
 public:
  struct Call {
    std::size_t contender;
    std::int64_t number;   ///< It counts this process's calls from 1.
    std::int64_t process;  ///< It counts every worker that was started.
    Seconds now;
    int loaded;  ///< So many workers hold a model, this one included.
  };
  using Behaviour = std::function<Seconds(const Call&)>;

  FakeBench(std::size_t contenders, Behaviour behaviour) : behaviour_(std::move(behaviour)) {
    for (std::size_t i = 0; i < contenders; ++i)
      study.contenders.emplace_back().row.name = std::to_string(i);
    study.cases.emplace_back();
  }

  Study study;
  Seconds load_time{0.1};
  GpuSample gpu_state;
  double idle_watts = 50;
  std::function<double(const Call&)> watts = [](const Call&) { return 0; };
  WorkerStatus worker_status;
  std::function<std::optional<CoreTimes>(Seconds)> host_times = [](Seconds) {
    return std::nullopt;
  };
  /// This fills in what a GPU worker adds to a turn.
  std::function<void(const TurnRequest&, Turn&)> on_turn = [](const TurnRequest&, Turn&) {};

  std::vector<CaseResult> run() {
    Scheduler scheduler(study, *this);
    try {
      scheduler.run();
    } catch (const Interrupted&) {
      return scheduler.results();
    }
    return scheduler.results();
  }

  Seconds now() override { return now_; }
  std::unique_ptr<Worker> start(std::size_t contender) override {
    return std::make_unique<Fake>(*this, contender);
  }
  void review(std::span<const ModelInfo* const> /*models*/) override {}
  Assignment assign(std::size_t /*case_index*/, std::size_t /*contender*/) override {
    return {{}, 4};
  }
  std::optional<CoreTimes> core_times() override { return host_times(now_); }
  std::vector<int> cores() override { return {2, 5, 7}; }
  GpuSample sample(int /*gpu*/) override { return gpu_state; }
  void sleep(Seconds time) override { now_ += time; }
  /// The counter moves every tenth of a second.
  std::vector<EnergyStep> watch(int /*gpu*/, const std::function<void()>& work) override {
    const Seconds start = now_;
    watts_ = idle_watts;
    work();
    std::vector<EnergyStep> steps;
    for (Seconds time = std::ceil(start / 100ms) * 100ms; time < now_; time += 100ms)
      steps.push_back({time, watts_ * time.count()});
    return steps;
  }
  void report(const std::string& /*activity*/, std::optional<double> /*done*/) override {}

 private:
  class Fake final : public Worker {
   public:
    Fake(FakeBench& bench, std::size_t contender)
        : bench_(bench), contender_(contender), process_(bench.started_++) {}
    ~Fake() override { bench_.loaded_ -= loaded_; }

    void await_start(Limit /*limit*/) override {}
    ModelInfo load(Limit /*limit*/) override {
      bench_.now_ += bench_.load_time;
      bench_.loaded_ += loaded_ = 1;
      return {};
    }
    void bind(Workload /*workload*/, Limit /*limit*/) override {}
    Seconds first_call(Limit /*limit*/) override { return call(); }
    Turn take_turn(const TurnRequest& request, Limit /*limit*/) override {
      for (std::int64_t i = 0; i < request.rewarm; ++i) call();
      Turn turn;
      for (std::int64_t i = 0; request.probe == Probe::clock && i < request.calls; ++i) {
        turn.elapsed += Seconds{turn.samples["latency"].emplace_back(call().count())};
      }
      bench_.on_turn(request, turn);
      return turn;
    }
    Trial run_trial(TrialRequest /*request*/, Limit /*limit*/) override {
      return {{tensor_of("y", DType::fp32, {1})}};
    }
    WorkerStatus status(Limit /*limit*/) override { return bench_.worker_status; }

   private:
    Seconds call() {
      const Call made{contender_, ++calls_, process_, bench_.now_, bench_.loaded_};
      const Seconds time = bench_.behaviour_(made);
      bench_.watts_ = bench_.watts(made);
      bench_.now_ += time;
      return time;
    }

    FakeBench& bench_;
    std::size_t contender_;
    std::int64_t process_;
    std::int64_t calls_ = 0;
    int loaded_ = 0;
  };

  Behaviour behaviour_;
  Seconds now_{};
  double watts_ = 0;
  std::int64_t started_ = 0;
  int loaded_ = 0;
};

}  // namespace infermeter
