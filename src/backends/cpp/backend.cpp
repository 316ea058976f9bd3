#include "backends/cpp/backend.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <set>

#include <infermeter/kernel.hpp>

#include "backends/cpp/guarded_buffer.hpp"
#include "backends/cpp/target.hpp"
#include "backends/onnxruntime/model_file.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "device/host.hpp"
#include "sys/files.hpp"
#include "sys/library.hpp"

namespace infermeter::cpp {
namespace {

using KernelFunction = const char*(const infermeter_call*);
using SetupFunction = const char*(infermeter_setup*);

infermeter_tensor plain_tensor(const TensorInfo& info, void* data) {
  return {data, info.shape.data(), static_cast<std::int32_t>(info.shape.size()),
          ort::dtype_to_onnx(info.dtype)};
}

std::vector<infermeter_tensor> plain_tensors(std::span<const Tensor> tensors,
                                             std::span<const GuardedBuffer> buffers = {}) {
  std::vector<infermeter_tensor> plain;
  for (std::size_t i = 0; i < tensors.size(); ++i)
    plain.push_back(plain_tensor(tensors[i].info, buffers.empty() ? nullptr : buffers[i].data()));
  return plain;
}

std::vector<std::string> kernels_in(const std::string& library, bool on_gpu) {
  const MappedFile file(library, "the library");
  const std::string_view bytes = file.bytes();
  const std::string prefix = kernel_symbol("", on_gpu);
  std::set<std::string> names;
  for (auto at = bytes.find('\0' + prefix); at != std::string_view::npos;
       at = bytes.find('\0' + prefix, at + 1)) {
    const std::string_view rest = bytes.substr(at + 1 + prefix.size());
    names.emplace(rest.substr(0, rest.find_first_of(std::string_view("\0.", 2))));
  }
  return {names.begin(), names.end()};
}

/// One set of buffers for the outputs, with all that a call into them needs.
struct OutputSet {
  std::vector<GuardedBuffer> buffers;
  std::vector<infermeter_tensor> tensors;
  infermeter_call call{};
  std::unique_ptr<Graph> graph;
};

/// A kernel with one case bound. Checked calls write to buffers of their own, which never hold an
/// earlier answer.
class BoundKernel final : public Stages {
 public:
  BoundKernel(KernelFunction* kernel, SetupFunction* setup, Workload workload, Gpu* gpu,
              bool copies)
      : Stages(copies), kernel_(kernel), gpu_(gpu), inputs_(std::move(workload.inputs)) {
    outputs_ = std::move(workload.outputs);
    if (outputs_.empty())
      outputs_.push_back({{"output0", inputs_.at(0).info.dtype, inputs_[0].info.shape}});
    if (setup != nullptr) run_setup(setup);
    require_room();
    workspace_.emplace("its workspace", setup_.workspace_bytes, 0, gpu_);
    for (OutputSet* set : {&usual_, &checked_}) {
      for (std::size_t i = 0; i < outputs_.size(); ++i)
        set->buffers.push_back(make_buffer("output", i, outputs_[i].info, 1 + inputs_.size() + i));
      set->tensors = plain_tensors(outputs_, set->buffers);
    }
    for (const Tensor& tensor : copies ? std::span(inputs_) : std::span<Tensor>())
      pinned_inputs_.push_back(gpu_->allocate_pinned(tensor.data.size()));
    for (const GuardedBuffer& buffer : copies ? usual_.buffers : std::span<GuardedBuffer>())
      pinned_outputs_.push_back(gpu_->allocate_pinned(buffer.size()));
    move_inputs();
  }

  void capture_graphs() {
    for (OutputSet* set : {&usual_, &checked_})
      set->graph = gpu_->capture([&] { require_success(kernel_(&set->call)); });
  }

  void copy_in() override {
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      gpu_->copy(buffers_[i].data(), pinned_inputs_[i].get(), buffers_[i].size());
  }
  void compute() override {
    current_->graph ? current_->graph->launch() : require_success(kernel_(&current_->call));
  }
  void copy_out() override {
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      gpu_->copy(pinned_outputs_[i].get(), current_->buffers[i].data(), usual_.buffers[i].size());
  }

  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) {
    std::swap(inputs, inputs_);
    point_at_inputs();
    return inputs;
  }

  void move_inputs() {
    if (usual_.graph) return;
    // The old buffers are freed last, or the new ones would get their addresses.
    std::vector<GuardedBuffer> fresh;
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      fresh.push_back(make_buffer("input", i, inputs_[i].info, 1 + i));
    buffers_ = std::move(fresh);
    point_at_inputs();
  }

  // This is asked after the first call, every trial and every repeat, so the guards are read here.
  std::vector<std::string> changed_inputs() {
    for (const auto* buffers : {&usual_.buffers, &checked_.buffers, &buffers_})
      std::ranges::for_each(*buffers, &GuardedBuffer::require_intact);
    workspace_->require_intact();
    std::vector<std::string> names;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Bytes& written = inputs_[i].data;
      const Bytes held = gpu_ != nullptr ? buffers_[i].read() : Bytes();
      const std::byte* now = gpu_ != nullptr ? held.data() : buffers_[i].data();
      if (!written.empty() && std::memcmp(now, written.data(), written.size()) != 0)
        names.push_back(inputs_[i].info.name);
    }
    return names;
  }

  void restore_inputs() {
    for (std::size_t i = 0; i < inputs_.size(); ++i) buffers_[i].write(inputs_[i].data);
  }

  void call_and_keep() {
    current_ = &checked_;
    try {
      queue_all();
    } catch (...) {
      current_ = &usual_;
      throw;
    }
    current_ = &usual_;
  }

  std::vector<Tensor> take_outputs() {
    std::vector<Tensor> outputs = outputs_;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].data = checked_.buffers[i].read();
      checked_.buffers[i].poison();
    }
    return outputs;
  }

  [[nodiscard]] BackendStatus status() const {
    BackendStatus status;
    // A kernel does not tell how it computes, so its narrowest input stands for that.
    std::optional<DType> narrowest;
    for (const Tensor& input : inputs_) {
      const DType type = input.info.dtype;
      if (is_float(type) && (!narrowest || bits_of(type) < bits_of(*narrowest))) narrowest = type;
    }
    if (narrowest) status.precision = name_of(*narrowest);
    if (setup_.bytes > 0) status.details["bytes"] = setup_.bytes;
    if (setup_.flops > 0) status.details["flops"] = setup_.flops;
    return status;
  }

 private:
  static void require_success(const char* failure) {
    if (failure != nullptr) fail(Cause::runtime, "the kernel failed: {}", failure);
  }

  void run_setup(SetupFunction* setup) {
    const std::vector<infermeter_tensor> inputs = plain_tensors(inputs_);
    const std::vector<infermeter_tensor> outputs = plain_tensors(outputs_);
    std::vector<std::pair<std::int32_t, Shape>> declared;
    setup_.call = call_on(inputs, outputs);
    setup_.owner = &declared;
    setup_.add_output = [](infermeter_setup* self, const infermeter_tensor* output) {
      static_cast<decltype(declared)*>(self->owner)
          ->emplace_back(output->type, Shape(output->shape, output->shape + output->rank));
    };
    const char* failure = setup(&setup_);
    if (setup_.release_state != nullptr) state_ = {setup_.call.state, setup_.release_state};
    if (failure != nullptr) fail(Cause::runtime, "its set-up failed: {}", failure);
    if (!std::isfinite(setup_.bytes + setup_.flops) || std::min(setup_.bytes, setup_.flops) < 0)
      fail(Cause::runtime, "its set-up declares {} bytes and {} FLOPs", setup_.bytes, setup_.flops);
    if (!declared.empty()) outputs_.clear();
    for (auto& [code, shape] : declared) {
      const std::optional<DType> type = ort::dtype_from_onnx(code);
      if (!type || std::ranges::any_of(shape, [](auto size) { return size < 0; }) ||
          outputs_.size() == limits::kernel_tensors)
        fail(Cause::runtime, "its set-up declares an output that cannot be made: number {}, {}",
             outputs_.size(), format_shape(shape));
      outputs_.push_back({{fmt::format("output{}", outputs_.size()), *type, std::move(shape)}});
    }
  }

  void require_room() const {
    auto needed = static_cast<double>(setup_.workspace_bytes);
    for (const Tensor& output : outputs_) needed += 2 * output.info.bytes();
    const auto free =
        static_cast<double>(gpu_ != nullptr ? gpu_->free_memory() : available_memory());
    if (needed > free) {
      fail(Cause::memory, "its outputs and its workspace need {}, and {} is free",
           format_bytes(needed), format_bytes(free));
    }
  }

  [[nodiscard]] GuardedBuffer make_buffer(const char* kind, std::size_t index,
                                          const TensorInfo& info, std::size_t number) const {
    return {
        fmt::format("{} {} ({} {})", kind, index, format_shape(info.shape), name_of(info.dtype)),
        static_cast<std::size_t>(info.bytes()), number, gpu_};
  }

  [[nodiscard]] infermeter_call call_on(std::span<const infermeter_tensor> inputs,
                                        std::span<const infermeter_tensor> outputs) const {
    return {inputs.data(),
            outputs.data(),
            static_cast<std::int32_t>(inputs.size()),
            static_cast<std::int32_t>(outputs.size()),
            gpu_ != nullptr ? gpu_->stream() : nullptr,
            workspace_ ? workspace_->data() : nullptr,
            setup_.call.state};
  }

  void point_at_inputs() {
    restore_inputs();
    for (std::size_t i = 0; i < pinned_inputs_.size(); ++i)
      std::ranges::copy(inputs_[i].data, static_cast<std::byte*>(pinned_inputs_[i].get()));
    plain_inputs_ = plain_tensors(inputs_, buffers_);
    for (OutputSet* set : {&usual_, &checked_}) set->call = call_on(plain_inputs_, set->tensors);
  }

  KernelFunction* kernel_;
  Gpu* gpu_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;  ///< These have no data.
  infermeter_setup setup_{};
  std::unique_ptr<void, void (*)(void*)> state_{nullptr, nullptr};
  std::vector<GuardedBuffer> buffers_;
  std::vector<infermeter_tensor> plain_inputs_;
  std::optional<GuardedBuffer> workspace_;
  std::vector<Buffer> pinned_inputs_;
  std::vector<Buffer> pinned_outputs_;
  OutputSet usual_;
  OutputSet checked_;
  OutputSet* current_ = &usual_;
};

class KernelBackend final : public Backend, public Checkable {
 public:
  explicit KernelBackend(BackendSpec spec) : spec_(std::move(spec)) {}

  void use_gpu(Gpu& gpu) override { gpu_ = &gpu; }

  ModelInfo load() override {
    const auto [path, name] = kernel_target(spec_.target).value();
    const std::string file = std::filesystem::absolute(path);
    if (spec_.revision) std::filesystem::current_path(spec_.revision->folder);
    const SharedLibrary library(file);
    const std::string symbol = kernel_symbol(name, gpu_ != nullptr);
    if (!library.has(symbol.c_str())) {
      const std::vector<std::string> names = kernels_in(file, gpu_ != nullptr);
      reject("there is no INFERMETER_KERNEL({}) in it{}", name,
             names.empty() ? "" : "; " + suggest(name, names));
    }
    kernel_ = library.get<KernelFunction>(symbol.c_str());
    if (const std::string setup = "infermeter_setup_" + name; library.has(setup.c_str()))
      setup_ = library.get<SetupFunction>(setup.c_str());

    ModelInfo model;
    model.borrows_outputs = true;
    const std::string type = setting(spec_.settings, "dtype");
    for (std::size_t i = 0; i < limits::kernel_tensors; ++i) {
      InputSpec& input = model.inputs.emplace_back(InputSpec{fmt::format("input{}", i)});
      input.required = i == 0;
      input.follows_others = true;
      if (!type.empty()) input.float_type = parse_dtype(type);
      input.float_type_is_forced = !type.empty();
    }
    return model;
  }

  void unbind() override { bound_.reset(); }
  void bind(Workload workload) override {
    bound_.emplace(kernel_, setup_, std::move(workload), gpu_,
                   gpu_ != nullptr && spec_.timing == Timing::end_to_end);
  }
  void first_call() override {
    call();
    if (setting(spec_.settings, "cuda_graph") != "on") return;
    gpu_->synchronize();
    bound_->capture_graphs();
  }
  void call() override { bound_->queue_all(); }
  Stages* stages() override { return gpu_ != nullptr ? &*bound_ : nullptr; }
  BackendStatus status() override { return bound_->status(); }

  Checkable* checkable() override { return this; }
  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) override {
    return bound_->replace_inputs(std::move(inputs));
  }
  void move_inputs() override { bound_->move_inputs(); }
  std::vector<std::string> changed_inputs() override { return bound_->changed_inputs(); }
  void restore_inputs() override { bound_->restore_inputs(); }
  void call_and_keep() override { bound_->call_and_keep(); }
  std::vector<Tensor> take_outputs() override { return bound_->take_outputs(); }

 private:
  BackendSpec spec_;
  Gpu* gpu_ = nullptr;
  KernelFunction* kernel_ = nullptr;
  SetupFunction* setup_ = nullptr;
  std::optional<BoundKernel> bound_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSpec& spec) {
  return std::make_unique<KernelBackend>(spec);
}

}  // namespace infermeter::cpp
