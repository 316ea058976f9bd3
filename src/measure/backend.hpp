#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/uncopyable.hpp"
#include "model/model_info.hpp"
#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

class Gpu;

inline constexpr std::string_view untimed_kernel = "infermeter_untimed";

/// A worker needs only this to become one contender.
struct BackendSpec {
  std::string backend;
  std::string target;
  Settings settings;
  std::optional<int> gpu;  ///< It is absent on the CPU.
  Timing timing = Timing::compute;
  std::uint64_t seed = 0;
  std::string library;             ///< A native backend loads its runtime from this file.
  std::vector<std::string> paths;  ///< NVIDIA's packages may lie on these paths of Python's.
  /// The GPU is opened at the start, beside other workers. Only the first worker of a contender
  /// waits until it loads, since it must tell which of the GPU's processes it is.
  bool opens_gpu_at_start = false;
};

/// A runtime reports this about the case that is bound.
struct BackendStatus {
  std::optional<std::string> precision;  ///< It is the lowest that is in use.
  Params details;
  std::optional<Placement> placement;
  std::int64_t compilations = 0;
  std::optional<std::int64_t> gpu_allocated_bytes;
  std::vector<Warning> warnings;
  std::optional<Agreement> check;
  std::optional<Settings> imports;
};

/// A task has a worker convert a model instead of running it.
struct Task {
  std::string name;                             ///< The adapter has a method of this name.
  std::string output;                           ///< It writes this file.
  std::vector<std::vector<TensorInfo>> shapes;  ///< Each case has one list of inputs.
  std::vector<Tensor> inputs;                   ///< These are the first case's values.
};

/// A call on a GPU has three stages, each of which only queues work. The copies belong to it only
/// with `Timing::end_to_end`.
class Stages : public Interface {
 public:
  explicit Stages(bool copies) : copies_(copies) {}
  virtual void copy_in() = 0;
  virtual void compute() = 0;
  virtual void copy_out() = 0;

  [[nodiscard]] bool copies() const { return copies_; }

  void queue_all() {
    if (copies_) copy_in();
    compute();
    if (copies_) copy_out();
  }

 private:
  bool copies_;
};

/// A backend drives one runtime inside a worker. It holds no clock and prints nothing.
/// The constructor loads the runtime itself, and may run while other workers do the same.
class Backend : public Interface {
 public:
  /// This precedes `load` when the contender runs on a GPU. All work must go on its stream.
  virtual void use_gpu(Gpu& gpu) = 0;
  virtual ModelInfo load() = 0;
  /// Frees what the last case needed, so that memory is counted for one case at a time.
  virtual void unbind() = 0;
  virtual void bind(Workload workload) = 0;
  /// Makes the first call after `bind`, with any compiling and capturing.
  virtual void first_call() { call(); }
  /// Queues one call, without waiting for the GPU. For `Timing::end_to_end` that includes the
  /// copies.
  virtual void call() = 0;
  /// Returns the stages of `call`, if they can be made apart.
  [[nodiscard]] virtual Stages* stages() { return nullptr; }
  /// An untimed step precedes each call, for example to empty the cache. Kernels that
  /// it launches have `untimed_kernel` in their names.
  [[nodiscard]] virtual bool has_untimed_step() const { return false; }
  virtual void untimed_step() {}
  /// Returns the outputs of one more call on the inputs as they were bound.
  virtual std::vector<Tensor> outputs() = 0;
  virtual BackendStatus status() = 0;

  virtual std::string perform(const Task& task) {
    fail(Cause::runtime, "this backend cannot {}", task.name);
  }
};

}  // namespace infermeter
