#include "measure/workers/serve.hpp"

#include <alloca.h>
#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <random>

#include "device/host.hpp"
#include "device/pinning.hpp"
#include "device/telemetry.hpp"
#include "measure/check/checked_backend.hpp"
#include "measure/timed_loop.hpp"
#include "measure/workers/channel.hpp"

namespace infermeter {
namespace {

using Clock = std::chrono::steady_clock;

class Server {
 public:
  explicit Server(const BackendFactory& make_backend) : make_backend_(make_backend) {}

  WorkerMessage answer(WorkerMessage request) {
    if (request.step != Step::turn) pin_to(-1);
    WorkerMessage reply;
    switch (request.step) {
      case Step::start:
        spec_ = std::move(request.spec).value_or(BackendSpec{});
        backend_ = std::make_unique<CheckedBackend>(make_backend_(spec_), spec_);
        if (spec_.gpu && spec_.opens_gpu_at_start) open(*spec_.gpu);
        break;
      case Step::load:
        reply.model = load();
        break;
      case Step::bind:
        bind(std::move(request.workload).value_or(Workload{}));
        break;
      case Step::first_call:
        reply.turn.emplace().elapsed = timed([&] { backend_->first_call(); });
        backend_->learn_from_first_call();
        break;
      case Step::turn:
        reply.turn = take_turn(request.request.value_or(TurnRequest{}));
        break;
      case Step::trial:
        reply.trial =
            backend_->run_trial(std::move(request.trial_request).value_or(TrialRequest{}));
        break;
      case Step::status:
        reply.status = status();
        break;
      case Step::layers:
        reply.layer_report =
            backend_->inspect_layers(std::move(request.layer_request).value_or(LayerRequest{}));
        break;
      case Step::task:
        reply.answer = backend_->perform(std::move(request.task).value_or(Task{}));
        break;
    }
    drain();  // The reply says that this worker may be suspended.
    return reply;
  }

 private:
  void drain() {
    if (gpu_) gpu_->synchronize();
  }

  template <class Work>
  Seconds timed(Work work) {
    const auto start = Clock::now();
    work();
    drain();
    return Clock::now() - start;
  }

  ModelInfo load() {
    if (spec_.gpu && !gpu_) open(*spec_.gpu);
    ModelInfo model;
    const Seconds time = timed([&] { model = backend_->load(); });
    model.load_time = time;
    return model;
  }

  /// Also learns the driver's number for this process: in a container, it is the one that appears.
  void open(int ordinal) {
    const auto before = gpu_memory_by_process(ordinal);
    gpu_ = open_gpu(ordinal);
    auto appeared = gpu_memory_by_process(ordinal);
    std::erase_if(appeared, [&](const auto& entry) { return before.contains(entry.first); });
    gpu_process_ =
        appeared.size() == 1 ? appeared.begin()->first : static_cast<std::uint32_t>(::getpid());
    backend_->use_gpu(*gpu_);
  }

  void bind(Workload workload) {
    backend_->unbind();
    if (gpu_) {
      double needed = 0;
      for (const Tensor& input : workload.inputs) needed += input.info.bytes();
      if (const auto free = static_cast<double>(gpu_->free_memory()); needed > free) {
        fail(Cause::memory, "the inputs need {} of GPU memory, and {} is free",
             format_bytes(needed), format_bytes(free));
      }
    }
    reset_peak_memory();
    gpu_peak_.reset();
    threads_.reset();
    backend_->bind(std::move(workload));
  }

  /// The threads stay pinned until the next turn, so that they do not wake up on one core.
  void pin_to(int core) {
    if (std::exchange(core_, core) == core) return;
    pinning_.reset();
    if (const auto pool = core >= 0 ? threads_->pool() : std::nullopt)
      pinning_.emplace(core, *pool);
  }

  Turn take_turn(const TurnRequest& request) {
    if (request.probe == Probe::trace && !tracer_) tracer_ = gpu_->trace(spec_.paths);
    // Loading and the first call may use threads that no later call does, so they are left out.
    if (!threads_) threads_.emplace();
    // Where every core is taken, the kernel knows best which one is free for a lone thread. It
    // would now and then put two threads of a pool on that one.
    const bool roams = request.crowded && threads_->pool().value_or(std::vector<pid_t>{}).empty();
    pin_to(roams ? -1 : request.core);
    const ContentionWatch watch;
    Turn turn = TimedLoop(*backend_, gpu_.get(), spec_.timing).run(request, tracer_.get());
    turn.contention = watch.so_far();
    turn.pinned = pinning_.has_value();
    threads_->add(turn.contention);
    return turn;
  }

  WorkerStatus status() {
    WorkerStatus status{backend_->status(), {}};
    if (gpu_) {
      // Runtimes keep what they have allocated, so a reading after the calls is their high mark.
      const auto memory = gpu_memory_by_process(gpu_->ordinal());
      if (const auto own = memory.find(gpu_process_); own != memory.end()) {
        gpu_peak_ = std::max(gpu_peak_.value_or(0), own->second);
      }
    }
    status.memory = {backend_->peak_host_memory(), gpu_peak_, status.backend.gpu_allocated_bytes};
    return status;
  }

  const BackendFactory& make_backend_;
  BackendSpec spec_;
  std::unique_ptr<Gpu> gpu_;
  std::unique_ptr<Tracer> tracer_;
  std::unique_ptr<CheckedBackend> backend_;
  std::uint32_t gpu_process_ = 0;
  std::optional<std::int64_t> gpu_peak_;
  std::optional<ThreadUse> threads_;
  std::optional<Pinning> pinning_;
  int core_ = -1;
};

/// When memory runs out, the kernel should end a worker and not the scheduler.
void volunteer_for_oom_killer() {
  const Descriptor file(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const auto written = file ? ::write(file.get(), "1000", 4) : 0;
}

WorkerMessage answer_or_explain(Server& server, WorkerMessage request) {
  WorkerMessage failure;
  try {
    return server.answer(std::move(request));
  } catch (const Error& error) {
    failure.error = error.what();
    failure.cause = error.cause();
  } catch (const std::bad_alloc&) {
    failure.error = "out of host memory";
    failure.cause = Cause::memory;
  } catch (const std::exception& error) {
    failure.error = error.what();
  }
  return failure;
}

}  // namespace

int serve(const BackendFactory& make_backend) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  volunteer_for_oom_killer();
  // The channel moves away from low descriptors, to which a model or its children may write.
  Channel channel(Descriptor(::fcntl(worker_channel, F_DUPFD_CLOEXEC, 100)));
  ::close(worker_channel);
  // A forked worker would otherwise have its stack where all the others have theirs.
  constexpr unsigned most_padding = 8192;
  *static_cast<volatile char*>(alloca(1 + (std::random_device{}() % most_padding))) = 0;
  Server server(make_backend);
  try {
    for (;;) channel.send(answer_or_explain(server, channel.receive()));
  } catch (const ChannelClosed&) {
    return 0;
  }
}

}  // namespace infermeter
