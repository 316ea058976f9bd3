#include "backends/onnxruntime/binding.hpp"

#include <algorithm>
#include <span>

#include "backends/onnxruntime/model_file.hpp"
#include "backends/onnxruntime/outputs.hpp"

namespace infermeter::ort {
namespace {

Owned<OrtValue> wrap(const Api& api, const OrtMemoryInfo* place, void* data, const Tensor& tensor) {
  return api.make(api->ReleaseValue, api->CreateTensorWithDataAsOrtValue, place, data,
                  tensor.data.size(), tensor.info.shape.data(), tensor.info.shape.size(),
                  static_cast<ONNXTensorElementDataType>(dtype_to_onnx(tensor.info.dtype)));
}

/// This owns the output values that the runtime handed over.
class Results : Uncopyable {
 public:
  Results(const Api& api, std::size_t count) : api_(api), values_(count) {}
  ~Results() { release(); }

  [[nodiscard]] std::span<OrtValue*> values() { return values_; }
  void release() {
    for (OrtValue*& value : values_) api_->ReleaseValue(std::exchange(value, nullptr));
  }

 private:
  const Api& api_;
  std::vector<OrtValue*> values_;
};

class HostBinding final : public Binding {
 public:
  explicit HostBinding(Signature signature)
      : signature_(std::move(signature)),
        api_(signature_.api),
        results_(api_, signature_.output_names.size()) {
    const auto place = api_.make(api_->ReleaseMemoryInfo, api_->CreateCpuMemoryInfo,
                                 OrtArenaAllocator, OrtMemTypeDefault);
    for (Tensor& input : signature_.inputs) {
      // The memory is aligned as the runtime's own is, or a kernel's speed would depend on malloc.
      constexpr std::size_t alignment = 64;
      std::size_t room = input.data.size() + alignment;
      void* data = aligned_.emplace_back(room).data();
      std::align(alignment, input.data.size(), data, room);
      std::ranges::copy(input.data, static_cast<std::byte*>(data));
      inputs_.push_back(owners_.emplace_back(wrap(api_, place.get(), data, input)).get());
      input_names_.push_back(input.info.name.c_str());
      input.data = Bytes();
    }
    for (const std::string& name : signature_.output_names) output_names_.push_back(name.c_str());
  }

  void call() override {
    run();
    results_.release();
  }

  std::vector<Tensor> outputs() override {
    run();
    auto tensors = read_outputs(api_, signature_.output_names, results_.values());
    results_.release();
    return tensors;
  }

 private:
  void run() {
    api_.check(api_->Run(signature_.session, nullptr, input_names_.data(), inputs_.data(),
                         inputs_.size(), output_names_.data(), output_names_.size(),
                         results_.values().data()));
  }

  Signature signature_;
  const Api& api_;
  std::vector<Bytes> aligned_;
  std::vector<Owned<OrtValue>> owners_;
  std::vector<const OrtValue*> inputs_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
  Results results_;
};

class GpuBinding final : public Binding, public Stages {
 public:
  GpuBinding(Signature signature, Gpu& gpu, bool copies, bool graph)
      : Stages(copies),
        signature_(std::move(signature)),
        api_(signature_.api),
        gpu_(gpu),
        graph_(graph),
        place_(api_.make(api_->ReleaseMemoryInfo, api_->CreateMemoryInfo, "Cuda",
                         OrtDeviceAllocator, gpu.ordinal(), OrtMemTypeDefault)),
        options_(api_.make(api_->ReleaseRunOptions, api_->CreateRunOptions)),
        binding_(api_.make(api_->ReleaseIoBinding, api_->CreateIoBinding, signature_.session)),
        results_(api_, signature_.output_names.size()),
        landing_(signature_.output_names.size()) {
    // The timed loop does the waiting.
    api_.check(
        api_->AddRunConfigEntry(options_.get(), "disable_synchronize_execution_providers", "1"));
    for (const Tensor& input : signature_.inputs) {
      Staged& staged =
          inputs_.emplace_back(Staged{gpu.allocate(input.data.size()), {}, input.data.size()});
      if (copies) {
        staged.pinned = gpu.allocate_pinned(staged.size);
        std::ranges::copy(input.data, static_cast<std::byte*>(staged.pinned.get()));
      }
      gpu.copy(staged.device.get(), input.data.data(), staged.size);
      gpu.synchronize();
      const auto value = wrap(api_, place_.get(), staged.device.get(), input);
      api_.check(api_->BindInput(binding_.get(), input.info.name.c_str(), value.get()));
    }
    bind_fresh_outputs();
  }

  void call() override { queue_all(); }

  Stages* stages() override { return this; }

  void copy_in() override {
    for (const Staged& input : inputs_)
      gpu_.copy(input.device.get(), input.pinned.get(), input.size);
  }

  void compute() override {
    if (!graph_) bind_fresh_outputs();
    api_.check(api_->RunWithBinding(signature_.session, options_.get(), binding_.get()));
  }

  void copy_out() override {
    const std::span<OrtValue*> values = fetch();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto info = describe(api_, values[i]);
      if (!info) continue;
      const auto size = static_cast<std::size_t>(info->bytes());
      if (size > landing_[i].size) landing_[i] = {{}, gpu_.allocate_pinned(size), size};
      gpu_.copy(landing_[i].pinned.get(), api_.get<void*>(api_->GetTensorMutableData, values[i]),
                size);
    }
    results_.release();
  }

  std::vector<Tensor> outputs() override {
    call();
    gpu_.synchronize();
    const auto download = [&](Bytes& to, const void* from) {
      gpu_.copy(to.data(), from, to.size());
      gpu_.synchronize();
    };
    auto tensors = read_outputs(api_, signature_.output_names, fetch(), download);
    results_.release();
    return tensors;
  }

 private:
  struct Staged {
    Buffer device;
    Buffer pinned;
    std::size_t size = 0;
  };

  void bind_fresh_outputs() {
    for (const std::string& name : signature_.output_names) {
      api_.check(api_->BindOutputToDevice(binding_.get(), name.c_str(), place_.get()));
    }
  }

  std::span<OrtValue*> fetch() {
    auto* allocator = api_.get<OrtAllocator*>(api_->GetAllocatorWithDefaultOptions);
    OrtValue** values = nullptr;
    const auto count =
        api_.get<std::size_t>(api_->GetBoundOutputValues, binding_.get(), allocator, &values);
    std::copy_n(values, count, results_.values().begin());
    allocator->Free(allocator, static_cast<void*>(values));
    return results_.values();
  }

  Signature signature_;
  const Api& api_;
  Gpu& gpu_;
  bool graph_;
  std::vector<Staged> inputs_;
  Owned<OrtMemoryInfo> place_;
  Owned<OrtRunOptions> options_;
  Owned<OrtIoBinding> binding_;
  Results results_;
  std::vector<Staged> landing_;
};

}  // namespace

std::unique_ptr<Binding> bind_on_host(Signature signature) {
  return std::make_unique<HostBinding>(std::move(signature));
}

std::unique_ptr<Binding> bind_on_gpu(Signature signature, Gpu& gpu, bool copies, bool graph) {
  return std::make_unique<GpuBinding>(std::move(signature), gpu, copies, graph);
}

}  // namespace infermeter::ort
