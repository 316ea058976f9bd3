#include "backends/openvino/layers.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "backends/onnxruntime/fusions.hpp"
#include "backends/onnxruntime/taps.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter::openvino {
namespace {

/// Reads an ONNX file with a name for each node, and with more outputs.
Handle read_with_outputs(const Api& api, void* core, const std::string& path,
                         std::span<const std::string> outputs) {
  const std::string model = ort::with_names_and_outputs(MappedFile(path, "model").bytes(), outputs);
  // External data of a model in memory is looked for in the current folder.
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(std::filesystem::absolute(path).parent_path());
  Handle read = api.make("ov_model_free", "ov_core_read_model_from_memory_buffer", core,
                         model.data(), model.size(), static_cast<void*>(nullptr));
  std::filesystem::current_path(before);
  return read;
}

/// OpenVINO names a node after one of the source's nodes or tensors, and may add words after a
/// slash. Returns the nodes in the form in which their fusions can be traced.
std::vector<ort::GraphNode> in_source_terms(std::span<const Node> nodes,
                                            std::span<const ort::GraphNode> source) {
  std::map<std::string_view, const ort::GraphNode*> known;
  for (const ort::GraphNode& node : source) {
    if (node.outputs.empty()) continue;
    known.emplace(node.outputs[0], &node);
    known[node.name] = &node;
  }
  std::vector<ort::GraphNode> graph;
  for (const Node& node : nodes) {
    ort::GraphNode& made = graph.emplace_back(ort::GraphNode{node.name, node.type});
    if (node.type == "Convolution") {
      // A fourth input tells the tracer that it may have taken in a following sum.
      made.op = "Conv";
      made.inputs.resize(4);
    }
    for (std::size_t end = node.name.size(); end > 0 && end != std::string::npos;
         end = node.name.rfind('/', end - 1)) {
      const auto found = known.find(std::string_view(node.name).substr(0, end));
      if (found == known.end()) continue;
      made.outputs = {found->second->outputs[0]};
      break;
    }
  }
  return graph;
}

std::vector<Layer> time_layers(const Request& request, std::int64_t calls,
                               std::span<const ort::GraphNode> source) {
  for (std::int64_t i = 0; i < unprofiled_calls; ++i) request.call();
  const std::vector<Node> early = request.nodes();
  for (std::int64_t i = 0; i < calls; ++i) request.call();
  std::vector<Node> nodes = request.nodes();
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Seconds all = nodes[i].average * (unprofiled_calls + calls);
    nodes[i].average = (all - (early.at(i).average * unprofiled_calls)) / calls;
  }
  std::erase_if(nodes, [](const Node& node) { return node.average <= Seconds{}; });
  const auto sources = ort::trace_fusions(source, in_source_terms(nodes, source));
  std::vector<Layer> layers;
  for (const Node& node : nodes) {
    // The nodes of an IR file are its own layers.
    const auto own = source.empty() ? std::vector{node.name} : sources.at(node.name);
    layers.push_back(
        {own.empty() ? node.name : name_of_sources(own), node.type, node.average, 0, own});
  }
  return layers;
}

}  // namespace

LayerReport inspect_layers(const Api& api, void* core, const BackendSpec& spec,
                           const LayerRequest& request) {
  const bool is_onnx = has_extension(spec.target, ".onnx");
  const std::vector<ort::GraphNode> source =
      is_onnx ? ort::nodes_in_file(spec.source_model.empty() ? spec.target : spec.source_model)
              : std::vector<ort::GraphNode>{};
  if (request.calls > 0) {
    api.set_property(core, "PERF_COUNT", "YES");
    const Handle model = is_onnx ? read_with_outputs(api, core, spec.target, {})
                                 : read_model(api, core, spec.target);
    return {time_layers(Request(api, core, model.get(), request.inputs), request.calls, source)};
  }
  if (!is_onnx) return {};
  const ort::Taps taps(source, spec.target, request.only);
  if (taps.tensors().empty()) return {};
  const Handle model = read_with_outputs(api, core, spec.target, taps.tensors());
  const Request tapped(api, core, model.get(), request.inputs);
  tapped.call();
  return {{}, taps.sum_up(tapped.take_outputs())};
}

}  // namespace infermeter::openvino
