#include "measure/worker_process.hpp"

#include <csignal>
#include <utility>

#include "base/text.hpp"
#include "device/cores.hpp"
#include "device/host.hpp"
#include "measure/channel.hpp"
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

/// PyTorch, OpenMP and the BLAS libraries read the first. The second reaches the sessions of ONNX
/// Runtime that Python code opens, such as the quantiser's.
std::map<std::string, std::string> pool_size_variables() {
  const auto size = limited_pool_size();
  if (!size) return {};
  return {{"OMP_NUM_THREADS", std::to_string(*size)},
          {"ORT_INTRA_OP_NUM_THREADS", std::to_string(*size)}};
}

class WorkerProcess final : public Worker {
 public:
  WorkerProcess(const Launch& launch, std::function<void(const std::string&)> on_output,
                std::function<void()> on_wait)
      : alone_(launch.alone), on_output_(std::move(on_output)), on_wait_(std::move(on_wait)) {
    auto [ours, theirs] = socket_pair();
    channel_ = Channel(std::move(ours));
    process_ = std::make_unique<ProcessGroup>(Command{launch.command,
                                                      {{output_.descriptor(), STDOUT_FILENO},
                                                       {output_.descriptor(), STDERR_FILENO},
                                                       {theirs.get(), worker_channel}},
                                                      pool_size_variables()});
    channel_.send({.step = Step::start, .spec = launch.spec});
  }

  /// An orderly exit lets profilers write their data; a worker that is stuck is simply killed.
  ~WorkerProcess() override {
    hang_up();
    if (idle_) std::ignore = process_->ending(Seconds{5});
  }

  void dismiss() override { hang_up(); }

  void await_start(Limit limit) override { exchange(nullptr, limit, "starting"); }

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
    return required(ask({Step::status}, limit, "reporting").status);
  }

  std::string perform(const Task& task, Limit limit) override {
    return ask({.step = Step::task, .task = task}, limit, "converting").answer;
  }

 private:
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
    const auto on_wait = [&] {
      throw_if_interrupted();
      collect_output();
      if (process_->ending()) throw ChannelClosed();  // A forked child may hold the socket open.
      if (Clock::now() > deadline) {
        fail(Cause::timeout, "timed out: {} took longer than {} ({})", activity,
             format_duration(limit.time), limit.flag);
      }
      on_wait_();
    };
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
    if (!alone_) process_->suspend();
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

  bool alone_;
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
