#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/uncopyable.hpp"
#include "device/contention.hpp"
#include "measure/backend.hpp"
#include "measure/check/trial.hpp"
#include "model/model_info.hpp"
#include "model/result.hpp"

namespace infermeter {

/// Each instrument has turns of its own, because events and tracing slow a call.
enum class Probe : std::uint8_t { clock, events, trace };

struct TurnRequest {
  Probe probe = Probe::clock;
  std::int64_t rewarm = 0;  ///< So many untimed calls precede the measured ones.
  std::int64_t calls = 1;
  int core = -1;         ///< The calling thread is kept on this core, if that starves no other.
  bool crowded = false;  ///< Other processes are using every core.
  /// The last timed call's outputs are read once the clock has stopped.
  bool keep_outputs = false;
  Seconds idle{};  ///< The worker sleeps so long before each timed call.
};

struct Turn {
  /// The key is a metric's name. Pipelined calls overlap, so they give one sample: their average.
  std::map<std::string, std::vector<double>> samples;
  Seconds elapsed{};    ///< The measured calls took this long together.
  Seconds untimed{};    ///< The untimed steps between them took this long.
  bool pinned = false;  ///< Its threads were kept on their cores.
  Contention contention;
  // `Probe::trace` fills these with totals over the turn.
  std::vector<KernelUse> activities;
  std::int64_t kernel_launches = 0;
  Seconds transfer_time{};
  std::optional<std::vector<Tensor>> outputs;
};

struct WorkerStatus {
  BackendStatus backend;
  Memory memory;
  std::optional<bool> forked;  ///< It is absent if the runtime's workers are never forked.
};

/// A limit is a time-out with the flag that sets it.
struct Limit {
  Seconds time{};
  const char* flag = "--timeout";
};

/// The scheduler sees a contender as a worker. It starts when it is made, and after `await_start`
/// it runs only during these calls. Any of them may throw `Error`, after which it is of no further
/// use.
class Worker : public Interface {
 public:
  virtual void await_start(Limit limit) = 0;
  virtual ModelInfo load(Limit limit) = 0;
  virtual void bind(Workload workload, Limit limit) = 0;
  virtual Seconds first_call(Limit limit) = 0;
  virtual Turn take_turn(const TurnRequest& request, Limit limit) = 0;
  virtual Trial run_trial(TrialRequest request, Limit limit) = 0;
  virtual WorkerStatus status(Limit limit) = 0;
  virtual LayerReport inspect_layers(const LayerRequest& /*request*/, Limit /*limit*/) {
    fail(Cause::runtime, "this worker does not tell its layers");
  }
  virtual std::string perform(const Task& task, Limit /*limit*/) {
    fail(Cause::runtime, "this worker cannot {}", task.name);
  }
  /// Lets it begin to shut down, so that several can do so at once.
  virtual void dismiss() {}
};

}  // namespace infermeter
