#include "backends/tensorrt/backend.hpp"

#include <algorithm>
#include <bit>

#include "backends/onnxruntime/graph.hpp"
#include "backends/python/bridge.hpp"
#include "backends/tensorrt/buffers.hpp"
#include "backends/tensorrt/complaints.hpp"
#include "backends/tensorrt/engine_file.hpp"
#include "backends/tensorrt/precision.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter::trt {

/// This is the adapter's answer to `load`.
struct Loaded {
  std::string runtime;  ///< An example is "TensorRT 10.16.1".
  std::string version;
  Settings versions;
  bool compiles = false;
  std::optional<Signature> signature;  ///< It is absent if the engine was refused.
  std::optional<std::int64_t> weights_bytes;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

/// This is the adapter's answer to `open_context`.
struct Opened {
  std::int64_t activations_bytes = 0;
  bool needs_memory = false;  ///< Otherwise TensorRT has allocated the activations itself.
};

INFERMETER_FIELDS(Range, min, optimum, max)
INFERMETER_FIELDS(Port, name, dtype, shape, on_host, holds_shape, ranges, layouts)
INFERMETER_FIELDS(Signature, inputs, outputs, profiles)
INFERMETER_FIELDS(Placed, name, shape, address)
INFERMETER_FIELDS(Growing, name, reserve, slot, elements)
INFERMETER_FIELDS(Loaded, runtime, version, versions, compiles, signature, weights_bytes, errors,
                  warnings)
INFERMETER_FIELDS(Opened, activations_bytes, needs_memory)

namespace {

class TensorRt final : public Backend, public Stages, public Checkable {
 public:
  explicit TensorRt(const BackendSpec& spec)
      : Stages(spec.timing == Timing::end_to_end),
        target_(spec.target),
        source_model_(spec.source_model),
        wants_graph_(setting(spec.settings, "cuda_graph") == "on"),
        adapter_("tensorrt_backend", spec) {
    if (spec.settings.contains("profile")) {
      wanted_profile_ =
          static_cast<std::size_t>(parse_count(spec.settings.at("profile"), "profile", 0));
    }
  }

  void use_gpu(Gpu& gpu) override {
    gpu_ = &gpu;
    adapter_.ask("use_gpu", gpu.ordinal(), std::bit_cast<std::uintptr_t>(gpu.stream()));
  }

  ModelInfo load() override {
    if (gpu_ == nullptr) reject("TensorRT needs a GPU");
    const MappedFile file(target_, "engine");
    const std::string_view engine = engine_within(file.bytes(), target_);
    engine_bytes_ = std::ssize(engine);
    loaded_ =
        adapter_.ask<Loaded>("load", std::bit_cast<std::uintptr_t>(engine.data()), engine.size());
    if (!loaded_.signature) throw explain_load_failure(loaded_.errors, loaded_.runtime);
    signature_ = *loaded_.signature;
    require_profile(signature_, wanted_profile_.value_or(0));

    ModelInfo model;
    model.inputs = describe_inputs(signature_, wanted_profile_.value_or(0));
    model.compiles = loaded_.compiles;
    model.versions = loaded_.versions;
    return model;
  }

  void unbind() override {
    graph_.reset();
    enqueue_.reset();
    adapter_.ask("close_context");
    activations_.reset();
    buffers_.reset();
  }

  void bind(Workload workload) override {
    profile_ = choose_profile(signature_, workload.inputs, wanted_profile_);
    opened_ = adapter_.ask<Opened>("open_context", profile_);
    if (opened_.needs_memory) {
      activations_ = gpu_->allocate(static_cast<std::size_t>(opened_.activations_bytes));
      adapter_.ask("set_memory", std::bit_cast<std::uintptr_t>(activations_.get()),
                   opened_.activations_bytes);
    }
    buffers_ = std::make_unique<Buffers>(*gpu_, copies());
    bind_inputs(std::move(workload.inputs));
    bind_outputs();
    const GpuInfo& gpu = survey_gpus().gpus.at(static_cast<std::size_t>(gpu_->ordinal()));
    precision_ = read_precision(adapter_.ask<std::string>("inspect"),
                                to_number(gpu.compute_capability) >= 8);
    adapter_.ask("prepare_calls");
    enqueue_ = adapter_.timed_callable();
  }

  // TensorRT finishes setting up in its first call, which therefore cannot be the captured one.
  void first_call() override {
    call();
    gpu_->synchronize();
    adapter_.ask("require_no_errors");
    if (!wants_graph_) return;
    try {
      graph_ = gpu_->capture([this] { enqueue(); });
    } catch (const Error& error) {
      if (error.cause() == Cause::memory) throw;
      reject(
          "cuda_graph=on cannot capture this engine, which must not wait for the GPU as loops and "
          "data-dependent shapes do: {}",
          error.what());
    }
    call();
  }

  void call() override { queue_all(); }

  Stages* stages() override { return this; }
  void copy_in() override { buffers_->copy_in(); }
  void compute() override { graph_ ? graph_->launch() : enqueue(); }
  void copy_out() override { buffers_->copy_out(); }

  Checkable* checkable() override { return this; }
  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) override {
    buffers_->swap_inputs(inputs);
    return inputs;
  }
  void move_inputs() override {
    if (!graph_) adapter_.ask("move_inputs", buffers_->move_inputs());
  }
  std::vector<std::string> changed_inputs() override { return buffers_->changed_inputs(); }
  void restore_inputs() override { buffers_->restore_inputs(); }
  void poison() override { buffers_->poison_outputs(); }
  void call_and_keep() override { call(); }
  std::vector<Tensor> take_outputs() override {
    return buffers_->read_outputs(adapter_.ask<std::vector<Shape>>("output_shapes"));
  }

  /// An engine does not show the tensors between its layers.
  LayerReport inspect_layers(const LayerRequest& request) override {
    if (request.calls == 0) return {};
    auto layers = adapter_.ask<std::vector<Layer>>("time_layers", unprofiled_calls, request.calls);
    if (source_model_.empty()) return {std::move(layers)};
    std::map<std::string, std::vector<std::string>> layers_by_node;
    for (ort::GraphNode& node : ort::read_graph_nodes(MappedFile(source_model_, "model").bytes()))
      layers_by_node[node.name] = std::move(node.layers);
    for (Layer& layer : layers) {
      for (const std::string& node : std::exchange(layer.sources, {})) {
        std::ranges::copy_if(
            layers_by_node[node], std::back_inserter(layer.sources),
            [&](auto& name) { return std::ranges::count(layer.sources, name) == 0; });
      }
    }
    return {std::move(layers)};
  }

  BackendStatus status() override {
    adapter_.ask("require_no_errors");
    BackendStatus status;
    status.precision = precision_.lowest.value_or("unknown");
    status.details["version"] = loaded_.version;
    status.details["profile"] = static_cast<std::int64_t>(profile_);
    if (precision_.tf32) status.details["tf32"] = *precision_.tf32;
    add_memory(status);
    add_warnings(status);
    return status;
  }

 private:
  void bind_inputs(std::vector<Tensor> inputs) {
    std::vector<Placed> placed;
    for (const Port& port : signature_.inputs)
      placed.push_back(buffers_->add_input(port, std::move(inputs[place_of(port, inputs)])));
    adapter_.ask("set_inputs", placed);
  }

  void bind_outputs() {
    const auto shapes = adapter_.ask<std::vector<Shape>>("output_shapes");
    for (std::size_t i = 0; i < signature_.outputs.size(); ++i) {
      const Port& port = signature_.outputs[i];
      if (std::ranges::all_of(shapes.at(i), [](std::int64_t size) { return size >= 0; })) {
        adapter_.ask("set_output", buffers_->add_output(port, shapes[i]));
      } else if (wants_graph_) {
        reject("cuda_graph=on cannot capture this engine: the shape of '{}' depends on the data",
               port.name);
      } else {
        adapter_.ask("set_growing_output", buffers_->add_growing_output(port));
      }
    }
  }

  void enqueue() {
    if (adapter_.is_true(adapter_.call(enqueue_))) return;
    buffers_->rethrow_allocation_failure();
    adapter_.ask("require_no_errors");
    fail(Cause::runtime, "TensorRT cannot run the engine, and gives no reason");
  }

  void add_memory(BackendStatus& status) const {
    const std::int64_t buffers = buffers_->device_bytes();
    status.details["engine_bytes"] = engine_bytes_;
    status.details["activations_bytes"] = opened_.activations_bytes;
    status.details["buffers_bytes"] = buffers;
    if (!loaded_.weights_bytes) return;
    status.details["weights_bytes"] = *loaded_.weights_bytes;
    status.gpu_allocated_bytes = *loaded_.weights_bytes + opened_.activations_bytes + buffers;
  }

  void add_warnings(BackendStatus& status) const {
    if (!precision_.lowest) {
      status.warnings.push_back(
          {WarningCode::precision_unknown,
           "does not tell its precision, so it does not loosen the check of outputs. Build it with "
           "detailed profiling verbosity, or set --tolerance."});
    } else if (precision_.lowest == "tf32" && !precision_.tf32) {
      status.warnings.push_back(
          {WarningCode::precision_unknown,
           "does not tell whether its fp32 layers use TF32, so it counts as tf32. The output error "
           "beside an fp32 baseline shows which it is."});
    }
    const auto about_device = [](auto& text) { return contains(text, "models of devices"); };
    if (std::ranges::any_of(loaded_.warnings, about_device)) {
      status.warnings.push_back(
          {WarningCode::other_gpu,
           "was built on another model of GPU, so its kernels were chosen for that one. Build it "
           "again here."});
    }
  }

  std::string target_;
  std::string source_model_;
  bool wants_graph_;
  std::optional<std::size_t> wanted_profile_;
  python::Bridge adapter_;
  Gpu* gpu_ = nullptr;
  Loaded loaded_;
  Signature signature_;
  std::int64_t engine_bytes_ = 0;

  // These members belong to the case that is bound.
  std::size_t profile_ = 0;
  Opened opened_;
  Precision precision_;
  Buffer activations_;
  std::unique_ptr<Buffers> buffers_;
  python::Reference enqueue_{nullptr, nullptr};
  std::unique_ptr<Graph> graph_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSpec& spec) {
  return std::make_unique<TensorRt>(spec);
}

}  // namespace infermeter::trt
