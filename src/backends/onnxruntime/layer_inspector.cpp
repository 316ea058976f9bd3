#include "backends/onnxruntime/layer_inspector.hpp"

#include <algorithm>
#include <set>

#include "backends/onnxruntime/binding.hpp"
#include "backends/onnxruntime/fusions.hpp"
#include "backends/onnxruntime/profile.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter::ort {
namespace {

/// A tensor of the source model that is worth reading.
struct Tap {
  std::string tensor;
  std::string key;
  std::string layer;
};

std::vector<GraphNode> nodes_in_file(const std::string& path) {
  return read_graph_nodes(MappedFile(path, "model").bytes());
}

/// Of our own export, it lists the tensors that PyTorch can show too, and of any other file all.
std::vector<Tap> taps_of(std::span<const GraphNode> source) {
  const bool is_our_export = std::ranges::any_of(source, [](auto& n) { return !n.keys.empty(); });
  std::vector<Tap> taps;
  for (const GraphNode& node : source) {
    if (node.outputs.empty() || node.op == "Constant") continue;
    for (const std::string& key : is_our_export ? node.keys : std::vector{node.outputs[0]})
      taps.push_back({node.outputs[0], key, node.layers.back()});
  }
  return taps;
}

class LayerInspector {
 public:
  LayerInspector(const Api& api, const SessionFactory& factory, const BackendSpec& spec, Gpu* gpu,
                 const LayerRequest& request)
      : api_(api), factory_(factory), spec_(spec), gpu_(gpu), request_(request) {
    if (has_extension(spec.target, ".onnx"))
      source_ = nodes_in_file(spec.source_model.empty() ? spec.target : spec.source_model);
  }

  [[nodiscard]] std::vector<Layer> time_layers() const {
    const TemporaryFolder folder("a profile");
    SessionVariant variant{rewritten({}), folder.path() + "/profile"};
    // A provider that compiles nodes cannot write its graph.
    if (!source_.empty() && (factory_.provider() == "cpu" || factory_.provider() == "cuda"))
      variant.optimized_file = folder.path() + "/optimized.onnx";
    const Owned<OrtSession> session = factory_.create(gpu_, &variant);
    std::optional<NodeSources> sources;
    if (!variant.optimized_file.empty())
      sources = trace_fusions(source_, nodes_in_file(variant.optimized_file));

    const std::unique_ptr<Binding> binding = bind(session.get(), output_names(api_, session.get()));
    for (std::int64_t i = 0; i < unprofiled_calls + request_.calls; ++i) {
      binding->call();
      if (gpu_ != nullptr) gpu_->synchronize();
    }
    const MappedFile profile(api_.text(api_->SessionEndProfiling, session.get()), "the profile");
    return layers_in_profile(profile.bytes(), sources, gpu_ != nullptr);
  }

  [[nodiscard]] std::vector<LayerOutput> read_outputs() const {
    if (source_.empty()) return {};
    std::set<std::string> present;
    for (const GraphNode& node : nodes_in_file(spec_.target))
      present.insert(node.outputs.begin(), node.outputs.end());
    std::vector<Tap> taps = taps_of(source_);
    std::erase_if(taps, [&](const Tap& tap) {
      return !present.contains(tap.tensor) || request_.only.value_or(tap.key) != tap.key;
    });
    std::vector<std::string> tensors;
    for (const Tap& tap : taps) {
      if (tensors.empty() || tensors.back() != tap.tensor) tensors.push_back(tap.tensor);
    }
    if (tensors.empty()) return {};

    const SessionVariant variant{rewritten(tensors)};
    const Owned<OrtSession> session = factory_.create(gpu_, &variant);
    const std::unique_ptr<Binding> binding = bind(session.get(), tensors);
    binding->call_and_keep();
    if (gpu_ != nullptr) gpu_->synchronize();
    const std::vector<Tensor> values = binding->take_outputs();
    std::vector<LayerOutput> outputs;
    for (const Tap& tap : taps) {
      const auto found =
          std::ranges::find(values, tap.tensor, [](const Tensor& one) { return one.info.name; });
      if (found != values.end() && found->content == Content::numbers &&
          is_float(found->info.dtype))
        outputs.push_back(sum_up_layer_output(tap.key, tap.layer, *found));
    }
    return outputs;
  }

 private:
  [[nodiscard]] std::string rewritten(std::span<const std::string> outputs) const {
    if (source_.empty()) return {};
    return with_names_and_outputs(MappedFile(spec_.target, "model").bytes(), outputs);
  }

  [[nodiscard]] std::unique_ptr<Binding> bind(OrtSession* session,
                                              std::vector<std::string> outputs) const {
    Signature signature{api_, session, request_.inputs, std::move(outputs)};
    return gpu_ == nullptr ? bind_on_host(std::move(signature))
                           : bind_on_gpu(std::move(signature), *gpu_, false, false);
  }

  const Api& api_;
  const SessionFactory& factory_;
  const BackendSpec& spec_;
  Gpu* gpu_;
  const LayerRequest& request_;
  std::vector<GraphNode> source_;  ///< It is empty for a file in the runtime's own format.
};

}  // namespace

LayerReport inspect_layers(const Api& api, const SessionFactory& factory, const BackendSpec& spec,
                           Gpu* gpu, const LayerRequest& request) {
  const LayerInspector inspector(api, factory, spec, gpu, request);
  return request.calls > 0 ? LayerReport{inspector.time_layers()}
                           : LayerReport{{}, inspector.read_outputs()};
}

}  // namespace infermeter::ort
