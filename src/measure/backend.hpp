#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/uncopyable.hpp"
#include "model/layer_output.hpp"
#include "model/model_info.hpp"
#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

class Gpu;

inline constexpr std::string_view untimed_kernel = "infermeter_untimed";

/// A revision is a copy of a repository's files as one commit has them. The paths are absolute.
struct Revision {
  std::string commit;
  std::string work_tree;  ///< This is the top of the user's own checkout.
  std::string tree;       ///< This is the top of the copy.
  std::string folder;     ///< This stands for the current folder, within the copy if it can.
};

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
  /// The target was made from this ONNX file, whose names its layers keep. It may be empty.
  std::string source_model;
  std::optional<Revision> revision;  ///< The target and all that it imports come from this.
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
  std::vector<std::string> changed_inputs;  ///< Its calls write to these.
  /// Since the last status, some calls have met inputs that an earlier call had changed.
  bool met_changed_inputs = false;
};

/// A task has a worker convert a model instead of running it.
struct Task {
  std::string name;                             ///< The adapter has a method of this name.
  std::string output;                           ///< It writes this file.
  std::vector<std::vector<TensorInfo>> shapes;  ///< Each case has one list of inputs.
  std::vector<Tensor> inputs;                   ///< These are the first case's values.
};

/// This asks a runtime to look inside the model, at the case that is bound.
struct LayerRequest {
  std::vector<Tensor> inputs;  ///< These are the bound ones, for a runtime that must bind anew.
  /// The layers are timed over so many calls. With none, their outputs are read instead.
  std::int64_t calls = 0;
  std::optional<std::string> only;  ///< Only the output with this key is read.
};

struct LayerReport {
  std::vector<Layer> layers;
  std::vector<LayerOutput> outputs;
};

/// A profiler's first calls are left out, since they set it up.
inline constexpr std::int64_t unprofiled_calls = 3;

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

/// A backend with these methods can be checked on many inputs. None of them but `call_and_keep` is
/// timed, and the caller waits for the GPU after each.
class Checkable : public Interface {
 public:
  /// Writes `inputs`, which have the bound names, types and shapes, into the buffers that calls
  /// read. Returns the inputs that were last bound or written.
  virtual std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) = 0;
  /// Moves the inputs to new buffers, unless a captured graph needs the old ones.
  virtual void move_inputs() = 0;
  /// Names the inputs that no longer hold what was written to them.
  virtual std::vector<std::string> changed_inputs() { return {}; }
  virtual void restore_inputs() {}
  /// Returns other values for the examples that are `is_drawn`.
  virtual std::vector<Tensor> draw_inputs(std::uint64_t /*seed*/) { return {}; }
  /// Calls the function that the key `reset` names.
  virtual void reset() {}
  /// Puts any random generators in one state.
  virtual void seed() {}
  /// Sets every bit of the memory that the next call's outputs may get, which makes NaN or -1. A
  /// backend may do that in `take_outputs` instead.
  virtual void poison() {}
  /// Does just what `Backend::call` does, but holds on to the result.
  virtual void call_and_keep() = 0;
  /// Copies that result as it is now, and lets it go.
  virtual std::vector<Tensor> take_outputs() = 0;
  /// Memory that is used between these two does not count as the model's.
  virtual void begin_check() {}
  virtual void end_check() {}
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
  /// An untimed step precedes each call, for example to empty the cache.
  [[nodiscard]] virtual bool has_untimed_step() const { return false; }
  virtual void untimed_step() {}
  /// Says whether all that the step runs on the GPU has `untimed_kernel` in its name.
  [[nodiscard]] virtual bool names_untimed_kernels() const { return true; }
  [[nodiscard]] virtual Checkable* checkable() { return nullptr; }
  /// A backend that is not checkable returns the outputs of one more call here.
  virtual std::vector<Tensor> outputs() { return {}; }
  virtual BackendStatus status() = 0;

  /// The worker is not timed again after this.
  virtual LayerReport inspect_layers(const LayerRequest& /*request*/) {
    fail(Cause::runtime, "this backend does not tell its layers");
  }
  virtual std::string perform(const Task& task) {
    fail(Cause::runtime, "this backend cannot {}", task.name);
  }
};

}  // namespace infermeter
