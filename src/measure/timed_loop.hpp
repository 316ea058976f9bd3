#pragma once

#include <algorithm>
#include <chrono>
#include <iterator>
#include <thread>
#include <vector>

#include "device/gpu.hpp"
#include "measure/trace.hpp"
#include "measure/worker.hpp"

namespace infermeter {

/// Every runtime is measured by this one definition of latency.
template <class Clock = std::chrono::steady_clock>
class TimedLoop {
 public:
  /// `gpu` is null on the CPU, where calls are synchronous and the timing modes coincide.
  TimedLoop(Backend& backend, Gpu* gpu, Timing timing, void (*sleep)(Seconds) = really_sleep)
      : backend_(backend),
        gpu_(gpu),
        pipelined_(gpu != nullptr && timing == Timing::pipelined),
        sleep_(sleep) {}

  /// `tracer` is needed for `Probe::trace` only.
  Turn run(const TurnRequest& request, Tracer* tracer) {
    const auto calls = static_cast<std::size_t>(request.calls);
    // The stamps are sized and touched now, so that the loops neither allocate nor fault.
    stamps_.assign((2 * calls) + 1, {});
    call_untimed(request.rewarm);
    keeper_ = request.keep_outputs ? backend_.checkable() : nullptr;
    Turn turn;
    if (request.probe == Probe::trace) {
      trace(*tracer, request.calls, turn);
    } else if (request.probe == Probe::events) {
      time_with_events(calls, turn);
      if (Stages* stages = backend_.stages(); stages != nullptr && stages->copies())
        time_stages(*stages, calls, turn);
    } else if (backend_.has_untimed_step() || request.idle > Seconds{}) {
      time_apart(calls, request.idle, turn);
    } else if (gpu_ == nullptr) {
      time_synchronous(calls, turn);
    } else if (pipelined_) {
      time_pipelined(calls, turn);
    } else {
      time_one_by_one(calls, turn);
    }
    if (keeper_ != nullptr) turn.outputs = keeper_->take_outputs();
    return turn;
  }

 private:
  using Stamp = typename Clock::time_point;

  static void really_sleep(Seconds time) { std::this_thread::sleep_for(time); }
  static Seconds between(Stamp from, Stamp to) { return to - from; }

  void call_timed(bool is_last) {
    is_last&& keeper_ != nullptr ? keeper_->call_and_keep() : backend_.call();
  }

  void run_untimed_step() {
    if (!backend_.has_untimed_step()) return;
    backend_.untimed_step();
    if (gpu_ != nullptr) gpu_->synchronize();
  }

  void call_untimed(std::int64_t calls) {
    for (std::int64_t i = 1; i <= calls; ++i) {
      run_untimed_step();
      backend_.call();
      if (gpu_ != nullptr && (!pipelined_ || i == calls)) gpu_->synchronize();
    }
  }

  // Empty kernels follow in every turn, so that they meet the clocks that the calls met.
  void trace(Tracer& tracer, std::int64_t calls, Turn& turn) {
    constexpr int empty_launches = 15;
    tracer.take();
    std::vector<Activity> activities;
    const auto collect = [&] { std::ranges::move(tracer.take(), std::back_inserter(activities)); };
    if (backend_.has_untimed_step() && !backend_.names_untimed_kernels()) {
      for (std::int64_t i = 0; i < calls; ++i) {
        run_untimed_step();
        tracer.take();
        backend_.call();
        gpu_->synchronize();
        collect();
      }
    } else {
      call_untimed(calls);
    }
    for (int i = 0; i < empty_launches; ++i) gpu_->launch_empty();
    gpu_->synchronize();
    collect();
    add_trace(std::move(activities), calls, turn);
  }

  // One reading ends a call and starts the next, which halves what the clock adds.
  void time_synchronous(std::size_t calls, Turn& turn) {
    stamps_[0] = Clock::now();
    for (std::size_t i = 1; i <= calls; ++i) {
      call_timed(i == calls);
      stamps_[i] = Clock::now();
    }
    auto& latency = turn.samples["latency"];
    for (std::size_t i = 0; i < calls; ++i)
      latency.push_back(between(stamps_[i], stamps_[i + 1]).count());
    turn.elapsed = between(stamps_[0], stamps_[calls]);
  }

  void time_one_by_one(std::size_t calls, Turn& turn) {
    stamps_[0] = Clock::now();
    for (std::size_t i = 0; i < 2 * calls; i += 2) {
      call_timed(i + 2 == 2 * calls);
      stamps_[i + 1] = Clock::now();
      gpu_->synchronize();
      stamps_[i + 2] = Clock::now();
    }
    auto& host = turn.samples["host"];
    auto& latency = turn.samples["latency"];
    for (std::size_t i = 0; i < 2 * calls; i += 2) {
      host.push_back(between(stamps_[i], stamps_[i + 1]).count());
      latency.push_back(between(stamps_[i], stamps_[i + 2]).count());
    }
    turn.elapsed = between(stamps_[0], stamps_[2 * calls]);
  }

  void time_apart(std::size_t calls, Seconds idle, Turn& turn) {
    for (std::size_t i = 0; i < calls; ++i) {
      const Stamp before_step = Clock::now();
      run_untimed_step();
      turn.untimed += between(before_step, Clock::now());
      if (idle > Seconds{}) sleep_(idle);
      const Stamp start = Clock::now();
      call_timed(i + 1 == calls);
      const Stamp queued = Clock::now();
      if (gpu_ != nullptr) gpu_->synchronize();
      const Seconds latency = between(start, gpu_ != nullptr ? Clock::now() : queued);
      turn.samples["latency"].push_back(latency.count());
      if (gpu_ != nullptr) turn.samples["host"].push_back(between(start, queued).count());
      turn.elapsed += latency;
    }
  }

  void time_pipelined(std::size_t calls, Turn& turn) {
    const auto start = Clock::now();
    for (std::size_t i = 0; i < calls; ++i) call_timed(i + 1 == calls);
    const auto queued = Clock::now();
    gpu_->synchronize();
    turn.elapsed = between(start, Clock::now());
    turn.samples["host"] = {(between(start, queued) / calls).count()};
    turn.samples["latency"] = {(turn.elapsed / calls).count()};
  }

  void time_with_events(std::size_t calls, Turn& turn) {
    const std::size_t together = pipelined_ ? calls : 1;
    auto& device = turn.samples["device"];
    device.reserve(calls);
    for (std::size_t done = 0; done < calls; done += together) {
      run_untimed_step();
      gpu_->mark(Mark::start);
      for (std::size_t i = 0; i < together; ++i) backend_.call();
      gpu_->mark(Mark::end);
      gpu_->synchronize();
      device.push_back((gpu_->between(Mark::start, Mark::end) / together).count());
    }
  }

  // Stages get calls of their own, so that `device` holds just two events for every runtime.
  void time_stages(Stages& stages, std::size_t calls, Turn& turn) {
    auto& copy_in = turn.samples["copy_in"];
    auto& compute = turn.samples["compute"];
    auto& copy_out = turn.samples["copy_out"];
    for (auto* samples : {&copy_in, &compute, &copy_out}) samples->reserve(calls);
    for (std::size_t i = 0; i < calls; ++i) {
      run_untimed_step();
      gpu_->mark(Mark::start);
      stages.copy_in();
      gpu_->mark(Mark::copied_in);
      stages.compute();
      gpu_->mark(Mark::computed);
      stages.copy_out();
      gpu_->mark(Mark::end);
      gpu_->synchronize();
      copy_in.push_back(gpu_->between(Mark::start, Mark::copied_in).count());
      compute.push_back(gpu_->between(Mark::copied_in, Mark::computed).count());
      copy_out.push_back(gpu_->between(Mark::computed, Mark::end).count());
    }
  }

  Backend& backend_;
  Gpu* gpu_;
  bool pipelined_;
  void (*sleep_)(Seconds);
  Checkable* keeper_ = nullptr;  ///< It is set while a turn keeps its last outputs.
  std::vector<Stamp> stamps_;
};

}  // namespace infermeter
