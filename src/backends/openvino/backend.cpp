#include "backends/openvino/backend.hpp"

#include <algorithm>

#include "backends/onnxruntime/model_file.hpp"
#include "backends/openvino/layers.hpp"
#include "base/text.hpp"
#include "device/cores.hpp"
#include "sys/files.hpp"

namespace infermeter::openvino {
namespace {

Settings properties_for(const Settings& keys) {
  Settings properties{
      {"PERFORMANCE_HINT", setting(keys, "hint") == "throughput" ? "THROUGHPUT" : "LATENCY"}};
  if (const auto limit = limited_pool_size())
    properties["INFERENCE_NUM_THREADS"] = std::to_string(*limit);
  if (keys.contains("threads")) properties["INFERENCE_NUM_THREADS"] = keys.at("threads");
  const Settings types{{"fp32", "f32"}, {"fp16", "f16"}, {"bf16", "bf16"}};
  if (const auto type = types.find(setting(keys, "dtype")); type != types.end())
    properties["INFERENCE_PRECISION_HINT"] = type->second;
  for (const auto& [key, value] : keys) {
    if (key.starts_with("property.")) properties[key.substr(key.find('.') + 1)] = unquote(value);
  }
  return properties;
}

/// A hint is only a wish, so this goes by the implementations that were chosen. Integers count only
/// in products, since pixels and masks pass through other nodes as bytes.
std::string precision_in(std::span<const Node> nodes) {
  const auto any_ends = [&](std::string_view end, bool in_product) {
    return std::ranges::any_of(nodes, [&](const Node& node) {
      const bool is_product = contains(node.type, "Convolution") || node.type == "FullyConnected" ||
                              node.type == "MatMul";
      return (is_product || !in_product) && lower(node.implementation).ends_with(end);
    });
  };
  if (any_ends("_i8", true) || any_ends("_u8", true)) return "int8";
  if (any_ends("_bf16", false)) return "bf16";
  return any_ends("_f16", false) || any_ends("_fp16", false) ? "fp16" : "fp32";
}

class OpenVino final : public Backend, public Checkable {
 public:
  explicit OpenVino(BackendSpec spec)
      : spec_(std::move(spec)),
        api_(spec_.library),
        core_(api_.make("ov_core_free", "ov_core_create")) {}

  void use_gpu(Gpu& /*gpu*/) override { reject("OpenVINO runs only on the CPU here"); }

  ModelInfo load() override {
    for (const auto& [name, value] : properties_for(spec_.settings))
      api_.set_property(core_.get(), name, value);
    model_ = read_model(api_, core_.get(), spec_.target);
    ModelInfo model{describe_inputs(api_, model_.get()), true};
    model.versions["openvino"] = api_.version();
    if (!has_extension(spec_.target, ".onnx")) return model;
    // The C API tells neither the names of axes nor the sizes of tables.
    const ort::ModelFacts facts =
        ort::scan_model(MappedFile(spec_.target, "model").bytes(), spec_.target);
    for (InputSpec& input : model.inputs) {
      if (const auto own = std::ranges::find(facts.inputs, input.name, &InputSpec::name);
          own != facts.inputs.end() && own->axes)
        input.axes = own->axes;
      if (facts.index_bounds.contains(input.name))
        input.index_bound = facts.index_bounds.at(input.name);
    }
    return model;
  }

  void unbind() override { request_.reset(); }
  void bind(Workload workload) override { inputs_ = std::move(workload.inputs); }
  void first_call() override {
    request_.emplace(api_, core_.get(), model_.get(), std::move(inputs_));
    call();
  }
  void call() override { request_->call(); }

  Checkable* checkable() override { return this; }
  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) override {
    return request_->replace_inputs(std::move(inputs));
  }
  void move_inputs() override { request_->move_inputs(); }
  void call_and_keep() override { call(); }
  std::vector<Tensor> take_outputs() override { return request_->take_outputs(); }

  LayerReport inspect_layers(const LayerRequest& request) override {
    request_.reset();
    return openvino::inspect_layers(api_, core_.get(), spec_, request);
  }

  BackendStatus status() override {
    BackendStatus status{precision_in(request_->nodes())};
    status.details["version"] = api_.version();
    for (const auto& [name, property] : {std::pair{"hint", "PERFORMANCE_HINT"},
                                         {"precision_hint", "INFERENCE_PRECISION_HINT"},
                                         {"threads", "INFERENCE_NUM_THREADS"},
                                         {"streams", "NUM_STREAMS"}})
      status.details[name] = lower(request_->property(property));
    if (!spec_.settings.contains("dtype") && status.precision->ends_with("16")) {
      status.warnings.push_back(
          {WarningCode::precision_lowered,
           fmt::format("runs in {}, which OpenVINO chooses by itself on this CPU, and its outputs "
                       "are judged so. Set dtype=fp32 to compare like with like.",
                       *status.precision)});
    }
    return status;
  }

 private:
  BackendSpec spec_;
  Api api_;
  Handle core_;
  Handle model_{nullptr, nullptr};
  std::vector<Tensor> inputs_;
  std::optional<Request> request_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSpec& spec) {
  return std::make_unique<OpenVino>(spec);
}

}  // namespace infermeter::openvino
