#include "backends/onnxruntime/backend.hpp"

#include <set>

#include "backends/onnxruntime/binding.hpp"
#include "backends/onnxruntime/layer_inspector.hpp"
#include "backends/onnxruntime/model_file.hpp"
#include "backends/onnxruntime/model_inputs.hpp"
#include "backends/onnxruntime/session.hpp"
#include "backends/onnxruntime/session_keys.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"
#include "sys/variables.hpp"

namespace infermeter::ort {
namespace {

/// Arithmetic on shapes is put on the CPU on purpose, and is no cause for a warning.
bool is_shape_arithmetic(const std::string& op) {
  static const std::set<std::string> ops{
      "Shape",    "Size",   "Gather",  "Unsqueeze",  "Squeeze", "Concat",
      "Slice",    "Cast",   "Reshape", "Add",        "Sub",     "Mul",
      "Div",      "Mod",    "Equal",   "Where",      "Range",   "ConstantOfShape",
      "Constant", "Expand", "Floor",   "Ceil",       "Sqrt",    "Identity",
      "Split",    "Min",    "Max",     "ReduceProd", "Neg"};
  return ops.contains(op);
}

std::optional<Warning> check_placement(const Placement& placement) {
  const auto cpu = placement.find("CPUExecutionProvider");
  if (cpu == placement.end()) return std::nullopt;
  std::vector<std::string> ops;
  for (const auto& [op, count] : cpu->second) {
    if (placement.size() == 1 || !is_shape_arithmetic(op))
      ops.push_back(fmt::format("{} {}", count, op));
  }
  if (ops.empty()) return std::nullopt;
  return Warning{WarningCode::cpu_nodes,
                 fmt::format("runs nodes on the CPU ({}). Export it with operators and "
                             "types that its provider supports.",
                             join(ops, ", "))};
}

class OnnxRuntime final : public Backend, public Checkable {
 public:
  explicit OnnxRuntime(BackendSpec spec)
      : spec_(std::move(spec)), api_(spec_.library), factory_(api_, spec_) {
    if (has_extension(spec_.target, ".onnx")) {
      facts_ = scan_model(MappedFile(spec_.target, "model").bytes(), spec_.target);
    }
  }

  ~OnnxRuntime() override {
    try {
      close_session();
    } catch (const Error&) {
      return;  // The GPU has failed, which a row has reported.
    }
  }

  void use_gpu(Gpu& gpu) override { gpu_ = &gpu; }

  ModelInfo load() override {
    key_warnings_ = check_session_keys(spec_);
    session_ = factory_.create(gpu_);
    ModelInfo model;
    model.versions["onnxruntime"] = api_.version();
    model.compiles = factory_.provider() != "cpu" && factory_.provider() != "cuda";
    const auto count = api_.get<std::size_t>(api_->SessionGetInputCount, session_.get());
    for (std::size_t i = 0; i < count; ++i) {
      InputSpec input = describe_input(i);
      if (!input.required) optional_inputs_.push_back(input.name);
      model.inputs.push_back(std::move(input));
    }
    return model;
  }

  // A session keeps its arena, its tuning and any captured graph, so each case gets a new one.
  void unbind() override {
    if (!binding_) return;
    close_session();
    session_ = factory_.create(gpu_);
  }

  void bind(Workload workload) override {
    left_out_ = optional_inputs_;
    for (const Tensor& input : workload.inputs) {
      std::erase(left_out_, input.info.name);
      if (lacking_.contains(input.info.name)) reject_type(input.info.name);
      if (!facts_.precision && is_float(input.info.dtype))
        facts_.precision = name_of(input.info.dtype);
    }
    Signature signature{api_, session_.get(), std::move(workload.inputs),
                        output_names(api_, session_.get())};
    const bool graph = setting(spec_.settings, "cuda_graph") == "on" ||
                       enabled("enable_cuda_graph") || enabled("trt_cuda_graph_enable");
    binding_ = gpu_ == nullptr ? bind_on_host(std::move(signature))
                               : bind_on_gpu(std::move(signature), *gpu_,
                                             spec_.timing == Timing::end_to_end, graph);
  }

  void first_call() override {
    try {
      call();
    } catch (const Error& error) {
      if (left_out_.empty() || error.cause() == Cause::memory) throw;
      reject(
          "the model failed without its optional input '{0}'; if it needs that, add "
          "--shape {0}=SHAPE or --input {0}=file.npy. {1}",
          left_out_[0], error.what());
    }
  }

  void call() override { binding_->call(); }
  Stages* stages() override { return binding_->stages(); }

  Checkable* checkable() override { return this; }
  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) override {
    return binding_->replace_inputs(std::move(inputs));
  }
  void move_inputs() override { binding_->move_inputs(); }
  void call_and_keep() override { binding_->call_and_keep(); }
  std::vector<Tensor> take_outputs() override { return binding_->take_outputs(); }

  LayerReport inspect_layers(const LayerRequest& request) override {
    // The threads and the memory of the ordinary session would be in the way.
    close_session();
    return ort::inspect_layers(api_, factory_, spec_, gpu_, request);
  }

  BackendStatus status() override {
    BackendStatus status;
    status.precision = facts_.precision;
    status.warnings = key_warnings_;
    status.details["version"] = api_.version();
    status.details["provider"] = factory_.provider();
    status.placement = read_placement(api_, session_.get());
    if (gpu_ != nullptr) add_gpu_precision(status);
    if (factory_.provider() != "cpu" && status.placement) {
      if (auto warning = check_placement(*status.placement)) status.warnings.push_back(*warning);
    }
    return status;
  }

 private:
  /// After runs that did not wait, a session frees its staging buffers in a callback on the stream.
  /// If that callback is the last to hold their allocator, it calls CUDA where that is forbidden,
  /// and the process aborts. So we hold the allocator until the stream has finished.
  void close_session() {
    binding_.reset();
    if (gpu_ == nullptr || !session_) return session_.reset();
    const auto pinned = api_.make(api_->ReleaseMemoryInfo, api_->CreateMemoryInfo, "CudaPinned",
                                  OrtDeviceAllocator, gpu_->ordinal(), OrtMemTypeCPUOutput);
    OrtAllocator* allocator = nullptr;
    api_->ReleaseStatus(api_->CreateAllocator(session_.get(), pinned.get(), &allocator));
    const Owned<OrtAllocator> held(allocator, api_->ReleaseAllocator);
    session_.reset();
    gpu_->synchronize();
  }

  [[nodiscard]] bool enabled(const std::string& option, const std::string& fallback = "0") const {
    const std::string value = lower(setting(spec_.settings, "provider." + option, fallback));
    return value == "1" || value == "true";
  }

  void add_gpu_precision(BackendStatus& status) const {
    const GpuInfo& gpu = survey_gpus().gpus.at(static_cast<std::size_t>(gpu_->ordinal()));
    const bool allowed = variable("NVIDIA_TF32_OVERRIDE") != "0";
    const bool turned_off =
        factory_.provider() == "cuda" && setting(spec_.settings, "dtype") == "fp32";
    const bool tf32 = allowed && to_number(gpu.compute_capability) >= 8 &&
                      enabled("use_tf32", turned_off ? "0" : "1");
    status.details["tf32"] = tf32;
    if (status.precision != "fp32") return;
    if (tf32 && facts_.multiplies_matrices) status.precision = "tf32";
    for (const std::string type : {"fp16", "bf16", "int8"}) {
      if (enabled("trt_" + type + "_enable")) status.precision = type;
    }
  }

  [[noreturn]] void reject_type(const std::string& input) const {
    reject(
        "input '{}' is {}, which infermeter cannot make. Export the model with inputs that are "
        "tensors of a type such as fp32 or int64",
        input, lacking_.at(input));
  }

  [[nodiscard]] InputSpec describe_input(std::size_t index) {
    InputSpec input;
    input.name = api_.text(api_->SessionGetInputName, session_.get(), index);
    auto type =
        api_.make(api_->ReleaseTypeInfo, api_->SessionGetInputTypeInfo, session_.get(), index);
    if (api_.get<ONNXType>(api_->GetOnnxTypeFromTypeInfo, type.get()) == ONNX_TYPE_OPTIONAL) {
      input.required = false;
      const auto* optional =
          api_.get<const OrtOptionalTypeInfo*>(api_->CastTypeInfoToOptionalTypeInfo, type.get());
      type = api_.make(api_->ReleaseTypeInfo, api_->GetOptionalContainedTypeInfo, optional);
    }
    const auto kind = api_.get<ONNXType>(api_->GetOnnxTypeFromTypeInfo, type.get());
    const auto* tensor =
        api_.get<const OrtTensorTypeAndShapeInfo*>(api_->CastTypeInfoToTensorInfo, type.get());
    if (kind == ONNX_TYPE_TENSOR) {
      const auto element = api_.get<ONNXTensorElementDataType>(api_->GetTensorElementType, tensor);
      input.dtype = dtype_from_onnx(element);
      if (!input.dtype) lacking_[input.name] = describe_lacking_type(element);
    } else if (kind == ONNX_TYPE_SEQUENCE) {
      lacking_[input.name] = "a sequence";
    } else {
      lacking_[input.name] = kind == ONNX_TYPE_MAP ? "a map" : "a sparse or opaque value";
    }
    if (!input.dtype && input.required) reject_type(input.name);
    if (!input.dtype) return input;
    if (facts_.index_bounds.contains(input.name))
      input.index_bound = facts_.index_bounds.at(input.name);
    if (api_.has(24) && !api_->TensorTypeAndShape_HasShape(tensor)) return input;

    const auto rank = api_.get<std::size_t>(api_->GetDimensionsCount, tensor);
    Shape sizes(rank);
    std::vector<const char*> symbols(rank);
    api_.check(api_->GetDimensions(tensor, sizes.data(), rank));
    api_.check(api_->GetSymbolicDimensions(tensor, symbols.data(), rank));
    auto& axes = input.axes.emplace();
    for (std::size_t i = 0; i < rank; ++i)
      axes.push_back(make_axis(sizes[i], symbols[i] != nullptr ? symbols[i] : ""));
    return input;
  }

  BackendSpec spec_;
  Api api_;
  SessionFactory factory_;
  ModelFacts facts_;
  std::vector<Warning> key_warnings_;
  std::vector<std::string> optional_inputs_;
  std::vector<std::string> left_out_;  ///< These are optional, and the case does not give them.
  std::map<std::string, std::string>
      lacking_;  ///< This says what each input is that we cannot make.
  Gpu* gpu_ = nullptr;
  Owned<OrtSession> session_{nullptr, nullptr};
  std::unique_ptr<Binding> binding_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSpec& spec) {
  return std::make_unique<OnnxRuntime>(spec);
}

}  // namespace infermeter::ort
