#include "backends/onnxruntime/binding.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "backends/onnxruntime/model_file.hpp"
#include "backends/onnxruntime/outputs.hpp"

namespace infermeter::ort {
namespace {

Owned<OrtValue> wrap(const Api& api, const OrtMemoryInfo* place, void* data,
                     const TensorInfo& info) {
  return api.make(api->ReleaseValue, api->CreateTensorWithDataAsOrtValue, place, data,
                  static_cast<std::size_t>(info.bytes()), info.shape.data(), info.shape.size(),
                  static_cast<ONNXTensorElementDataType>(dtype_to_onnx(info.dtype)));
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

/// Calls `fill` for the memory of each plain output that is not one of the inputs passed through.
template <class IsInput, class Fill>
void fill_outputs(const Api& api, std::span<OrtValue*> values, IsInput is_input, Fill fill) {
  for (OrtValue* value : values) {
    const auto info = describe(api, value);
    if (!info || info->elements() == 0) continue;
    void* data = api.get<void*>(api->GetTensorMutableData, value);
    if (!is_input(data)) fill(data, static_cast<std::size_t>(info->bytes()));
  }
}

class HostBinding final : public Binding {
 public:
  explicit HostBinding(Signature signature)
      : signature_(std::move(signature)),
        api_(signature_.api),
        results_(api_, signature_.output_names.size()) {
    for (Tensor& input : signature_.inputs) {
      inputs_.push_back(placed_.emplace_back(place(input.info, input.data)).value.get());
      input_names_.push_back(input.info.name.c_str());
      input.data = Bytes();
    }
    for (const std::string& name : signature_.output_names) output_names_.push_back(name.c_str());
  }

  void call() override {
    run();
    results_.release();
  }

  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) override {
    for (std::size_t i = 0; i < placed_.size(); ++i) {
      const Bytes before(placed_[i].data.begin(), placed_[i].data.end());
      std::ranges::copy(inputs.at(i).data, placed_[i].data.begin());
      std::ranges::copy(before, inputs[i].data.begin());
    }
    return inputs;
  }

  void move_inputs() override {
    for (std::size_t i = 0; i < placed_.size(); ++i) {
      placed_[i] = place(signature_.inputs[i].info, placed_[i].data);
      inputs_[i] = placed_[i].value.get();
    }
  }

  void call_and_keep() override { run(); }

  // The arena gives the next call this memory again, so it is poisoned on its way back.
  std::vector<Tensor> take_outputs() override {
    auto tensors = read_outputs(api_, signature_.output_names, results_.values());
    const auto is_input = [&](const void* data) {
      return std::ranges::any_of(placed_, [&](auto& input) { return input.data.data() == data; });
    };
    fill_outputs(api_, results_.values(), is_input,
                 [](void* data, std::size_t bytes) { std::memset(data, 0xFF, bytes); });
    results_.release();
    return tensors;
  }

 private:
  struct PlacedInput {
    Bytes memory;
    std::span<std::byte> data;
    Owned<OrtValue> value{nullptr, nullptr};
  };

  /// The memory is aligned as the runtime's own is, or a kernel's speed would depend on malloc.
  [[nodiscard]] PlacedInput place(const TensorInfo& info, std::span<const std::byte> values) const {
    constexpr std::size_t alignment = 64;
    std::size_t room = values.size() + alignment;
    PlacedInput input{Bytes(room)};
    void* data = input.memory.data();
    std::align(alignment, values.size(), data, room);
    input.data = {static_cast<std::byte*>(data), values.size()};
    std::ranges::copy(values, input.data.begin());
    const auto host = api_.make(api_->ReleaseMemoryInfo, api_->CreateCpuMemoryInfo,
                                OrtArenaAllocator, OrtMemTypeDefault);
    input.value = wrap(api_, host.get(), data, info);
    return input;
  }

  void run() {
    api_.check(api_->Run(signature_.session, nullptr, input_names_.data(), inputs_.data(),
                         inputs_.size(), output_names_.data(), output_names_.size(),
                         results_.values().data()));
  }

  Signature signature_;
  const Api& api_;
  std::vector<PlacedInput> placed_;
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
      Staged& staged = inputs_.emplace_back(Staged{{}, {}, input.data.size()});
      if (copies) staged.pinned = gpu.allocate_pinned(staged.size);
    }
    place_inputs();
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

  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) override {
    std::swap(inputs, signature_.inputs);
    upload_inputs();
    return inputs;
  }

  void move_inputs() override {
    if (!graph_) place_inputs();
  }

  void call_and_keep() override { call(); }

  // The arena gives the next call this memory again, so it is poisoned on its way back. A graph's
  // replay need not write an output that is constant.
  std::vector<Tensor> take_outputs() override {
    const auto download = [&](Bytes& to, const void* from) {
      gpu_.copy(to.data(), from, to.size());
      gpu_.synchronize();
    };
    auto tensors = read_outputs(api_, signature_.output_names, fetch(), download);
    const auto is_input = [&](const void* data) {
      return std::ranges::any_of(inputs_, [&](auto& input) { return input.device.get() == data; });
    };
    if (!graph_) {
      fill_outputs(api_, results_.values(), is_input,
                   [&](void* data, std::size_t bytes) { gpu_.fill(data, 0xFF, bytes); });
    }
    gpu_.synchronize();
    results_.release();
    return tensors;
  }

 private:
  struct Staged {
    Buffer device;
    Buffer pinned;
    std::size_t size = 0;
  };

  void place_inputs() {
    for (Staged& input : inputs_) input.device = gpu_.allocate(input.size);
    upload_inputs();
  }

  /// Binding copies an input that a node on the CPU reads, so new values are bound again.
  void upload_inputs() {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Tensor& input = signature_.inputs[i];
      const Staged& staged = inputs_[i];
      if (staged.pinned)
        std::ranges::copy(input.data, static_cast<std::byte*>(staged.pinned.get()));
      gpu_.copy(staged.device.get(), input.data.data(), staged.size);
      gpu_.synchronize();
      const auto value = wrap(api_, place_.get(), staged.device.get(), input.info);
      api_.check(api_->BindInput(binding_.get(), input.info.name.c_str(), value.get()));
    }
  }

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
