#include "backends/onnxruntime/layer_inspector.hpp"

#include "backends/onnxruntime/binding.hpp"
#include "backends/onnxruntime/fusions.hpp"
#include "backends/onnxruntime/profile.hpp"
#include "backends/onnxruntime/taps.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter::ort {
namespace {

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
    const Taps taps(source_, spec_.target, request_.only);
    const std::vector<std::string>& tensors = taps.tensors();
    if (tensors.empty()) return {};

    const SessionVariant variant{rewritten(tensors)};
    const Owned<OrtSession> session = factory_.create(gpu_, &variant);
    const std::unique_ptr<Binding> binding = bind(session.get(), tensors);
    binding->call_and_keep();
    if (gpu_ != nullptr) gpu_->synchronize();
    return taps.sum_up(binding->take_outputs());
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
