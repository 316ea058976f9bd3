#include "backends/python/adapter.hpp"

#include <bit>
#include <utility>

#include "backends/python/bridge.hpp"
#include "device/gpu.hpp"

namespace infermeter {
namespace {

class PythonBackend final : public Backend, public Checkable {
 public:
  PythonBackend(const std::string& module, const BackendSpec& spec, bool is_checkable)
      : bridge_(module, spec), is_checkable_(is_checkable) {}

  void use_gpu(Gpu& gpu) override {
    bridge_.ask("use_gpu", gpu.ordinal(), std::bit_cast<std::uintptr_t>(gpu.stream()));
  }
  ModelInfo load() override { return bridge_.ask<ModelInfo>("load"); }
  void unbind() override {
    call_.reset();
    bridge_.ask("unbind");
  }
  void bind(Workload workload) override {
    workload_ = std::move(workload);
    bridge_.ask("bind", workload_);
  }
  void first_call() override {
    bridge_.ask("first_call");
    call_ = bridge_.timed_callable();
  }
  void call() override { bridge_.call(call_); }
  std::vector<Tensor> outputs() override { return bridge_.ask<std::vector<Tensor>>("outputs"); }
  BackendStatus status() override { return bridge_.ask<BackendStatus>("status"); }

  LayerReport inspect_layers(const LayerRequest& request) override {
    return request.calls > 0
               ? bridge_.ask<LayerReport>("time_layers", unprofiled_calls, request.calls)
               : bridge_.ask<LayerReport>("read_layers", request.only.value_or(""));
  }

  std::string perform(const Task& task) override {
    return bridge_.ask<std::string>(task.name.c_str(), task);
  }

  Checkable* checkable() override { return is_checkable_ ? this : nullptr; }
  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) override {
    bridge_.ask("replace_inputs", inputs);
    return std::exchange(workload_.inputs, std::move(inputs));
  }
  void move_inputs() override {
    bridge_.ask("move_inputs");
    call_ = bridge_.timed_callable();
  }
  std::vector<std::string> changed_inputs() override {
    return bridge_.ask<std::vector<std::string>>("changed_inputs");
  }
  void restore_inputs() override { bridge_.ask("restore_inputs"); }
  std::vector<Tensor> draw_inputs(std::uint64_t seed) override {
    auto inputs = bridge_.ask<std::vector<Tensor>>("draw_inputs", seed);
    bridge_.ask("release_outputs");
    return inputs;
  }
  void reset() override { bridge_.ask("reset"); }
  void seed() override { bridge_.ask("seed"); }
  void poison() override { bridge_.ask("poison"); }
  void call_and_keep() override { kept_ = bridge_.call(call_); }
  std::vector<Tensor> take_outputs() override {
    bridge_.hand_over(std::move(kept_));
    auto outputs = bridge_.ask<std::vector<Tensor>>("take_outputs");
    bridge_.ask("release_outputs");
    return outputs;
  }
  void begin_check() override { bridge_.ask("begin_check"); }
  void end_check() override { bridge_.ask("end_check"); }

 private:
  python::Bridge bridge_;
  bool is_checkable_;
  python::Reference kept_{nullptr, nullptr};
  python::Reference call_{nullptr, nullptr};
  Workload workload_;  ///< The adapter reads it again to restore inputs that a model overwrites.
};

}  // namespace

std::unique_ptr<Backend> make_python_backend(const std::string& module, const BackendSpec& spec) {
  return std::make_unique<PythonBackend>(module, spec, false);
}

std::unique_ptr<Backend> make_checkable_python_backend(const std::string& module,
                                                       const BackendSpec& spec) {
  return std::make_unique<PythonBackend>(module, spec, true);
}

}  // namespace infermeter
