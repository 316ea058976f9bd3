#include "measure/workers/worker_process.hpp"

#include <csignal>
#include <utility>

#include "base/text.hpp"
#include "device/host.hpp"
#include "measure/workers/channel.hpp"
#include "sys/interrupt.hpp"
#include "sys/process.hpp"

namespace infermeter {
namespace {

using Clock = std::chrono::steady_clock;

template <class T>
T required(std::optional<T> part) {
  if (!part) fail(Cause::crash, "the worker's reply is incomplete");
  return std::move(*part);
}

class WorkerProcess final : public Worker {
 public:
  WorkerProcess(Launch launch, std::function<void(const std::string&)> on_output,
                std::function<void()> on_wait)
      : launch_(std::move(launch)), on_output_(std::move(on_output)), on_wait_(std::move(on_wait)) {
    launch_.parent ? launch_.parent->start() : begin({});
  }

  /// An orderly exit lets profilers write their data; a worker that is stuck is simply killed.
  ~WorkerProcess() override {
    hang_up();
    if (idle_) std::ignore = process_->ending(Seconds{5});
  }

  void dismiss() override { hang_up(); }

  void await_start(Limit limit) override {
    const auto deadline = Clock::now() + limit.time;
    if (!process_) begin([&] { keep_watch(deadline, limit, "starting"); });
    exchange(nullptr, limit, "starting");
  }

  ModelInfo load(Limit limit) override {
    return required(ask({Step::load}, limit, "loading").model);
  }

  void bind(Workload workload, Limit limit) override {
    ask({.step = Step::bind, .workload = std::move(workload)}, limit, "preparing the inputs");
  }

  Seconds first_call(Limit limit) override {
    return required(ask({Step::first_call}, limit, "the first call").turn).elapsed;
  }

  Turn take_turn(const TurnRequest& request, Limit limit) override {
    return required(ask({.step = Step::turn, .request = request}, limit, "a call").turn);
  }

  Trial run_trial(TrialRequest request, Limit limit) override {
    return required(ask({.step = Step::trial, .trial_request = std::move(request)}, limit,
                        "the check of its outputs")
                        .trial);
  }

  WorkerStatus status(Limit limit) override {
    WorkerStatus status = required(ask({Step::status}, limit, "reporting").status);
    status.forked = forked_;
    return status;
  }

  LayerReport inspect_layers(const LayerRequest& request, Limit limit) override {
    return required(
        ask({.step = Step::layers, .layer_request = request}, limit, "the look at its layers")
            .layer_report);
  }

  std::string perform(const Task& task, Limit limit) override {
    return ask({.step = Step::task, .task = task}, limit, "converting").answer;
  }

 private:
  void begin(const std::function<void()>& on_wait) {
    auto [ours, theirs] = socket_pair();
    channel_ = Channel(std::move(ours));
    if (launch_.parent) {
      process_ = launch_.parent->fork(output_.descriptor(), theirs.get(), on_wait);
      forked_ = process_ != nullptr;
      if (const std::string text = launch_.parent->take_output(); !text.empty()) on_output_(text);
    }
    if (!process_) {
      process_ = std::make_unique<ProcessGroup>(
          command_with_channel(launch_.command, output_.descriptor(), theirs.get()));
    }
    channel_.send({.step = Step::start, .spec = launch_.spec});
  }

  template <class Deadline>
  void keep_watch(Deadline deadline, Limit limit, const char* activity) {
    throw_if_interrupted();
    collect_output();
    if (process_ && process_->ending())
      throw ChannelClosed();  // A forked child may hold the socket open.
    if (Clock::now() > deadline) {
      fail(Cause::timeout, "timed out: {} took longer than {} ({})", activity,
           format_duration(limit.time), limit.flag);
    }
    on_wait_();
  }

  void hang_up() {
    channel_.close();
    if (idle_) process_->resume();
  }

  WorkerMessage ask(const WorkerMessage& request, Limit limit, const char* activity) {
    return exchange(&request, limit, activity);
  }

  WorkerMessage exchange(const WorkerMessage* request, Limit limit, const char* activity) {
    throw_if_interrupted();
    const auto deadline = Clock::now() + limit.time;
    const auto on_wait = [&] { keep_watch(deadline, limit, activity); };
    const bool waited = std::exchange(idle_, false);
    if (waited && process_->ending()) explain_death("its wait between turns");
    process_->resume();
    WorkerMessage reply;
    try {
      if (request != nullptr) channel_.send(*request, on_wait);
      reply = channel_.receive(on_wait);
    } catch (const ChannelClosed&) {
      explain_death(activity);
    }
    if (!launch_.alone) process_->suspend();
    collect_output();
    if (reply.error) throw Error(reply.cause, *reply.error);
    idle_ = true;
    return reply;
  }

  void collect_output() {
    constexpr std::size_t kept = 600;
    const std::string text = output_.take(1U << 16U);
    if (text.empty()) return;
    on_output_(text);
    last_output_ += text;
    if (last_output_.size() > kept) last_output_.erase(0, last_output_.size() - kept);
  }

  [[noreturn]] void explain_death(const char* activity) {
    const auto ending = process_->ending(Seconds{5});
    collect_output();
    const std::vector<std::string> lines = split(trim(last_output_), '\n');
    const std::string words = lines.back().empty() ? "" : "; its last output was: " + lines.back();
    if (!ending) fail(Cause::crash, "the worker stopped answering during {}{}", activity, words);
    if (ending->signal == SIGKILL && kills_at_start_ && out_of_memory_kills() == kills_at_start_) {
      fail(Cause::crash,
           "the worker was killed during {} (signal 9), and not by the kernel for want of memory; "
           "look for a user, a job scheduler or a watchdog that ends processes{}",
           activity, words);
    }
    if (ending->signal == SIGKILL) {
      fail(Cause::memory,
           "the worker was killed during {}, most likely for running out of memory{}", activity,
           words);
    }
    if (ending->signal != 0) {
      fail(Cause::crash, "the worker crashed during {}: {} (signal {}){}", activity,
           ::strsignal(ending->signal), ending->signal, words);
    }
    fail(Cause::crash, "the worker exited with status {} during {}{}", ending->status, activity,
         words);
  }

  Launch launch_;
  std::optional<bool> forked_;
  std::optional<std::int64_t> kills_at_start_ = out_of_memory_kills();
  std::function<void(const std::string&)> on_output_;
  std::function<void()> on_wait_;
  CapturedOutput output_;
  std::string last_output_;
  Channel channel_;
  std::unique_ptr<ProcessGroup> process_;
  bool idle_ = false;
};

}  // namespace

std::unique_ptr<Worker> start_worker(const Launch& launch,
                                     std::function<void(const std::string&)> on_output,
                                     std::function<void()> on_wait) {
  return std::make_unique<WorkerProcess>(launch, std::move(on_output), std::move(on_wait));
}

}  // namespace infermeter
