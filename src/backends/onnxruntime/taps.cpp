#include "backends/onnxruntime/taps.hpp"

#include <algorithm>
#include <set>

#include "sys/files.hpp"

namespace infermeter::ort {

std::vector<GraphNode> nodes_in_file(const std::string& path) {
  return read_graph_nodes(MappedFile(path, "model").bytes());
}

Taps::Taps(std::span<const GraphNode> source, const std::string& path,
           const std::optional<std::string>& only) {
  std::set<std::string> present;
  for (const GraphNode& node : nodes_in_file(path))
    present.insert(node.outputs.begin(), node.outputs.end());
  const bool is_our_export = std::ranges::any_of(source, [](auto& n) { return !n.keys.empty(); });
  for (const GraphNode& node : source) {
    if (node.outputs.empty() || node.op == "Constant" || !present.contains(node.outputs[0]))
      continue;
    const std::string& tensor = node.outputs[0];
    for (const std::string& key : is_our_export ? node.keys : std::vector{tensor}) {
      if (only.value_or(key) != key) continue;
      taps_.push_back({tensor, key, node.layers.back()});
      if (tensors_.empty() || tensors_.back() != tensor) tensors_.push_back(tensor);
    }
  }
}

std::vector<LayerOutput> Taps::sum_up(std::span<const Tensor> values) const {
  std::vector<LayerOutput> outputs;
  for (const Tap& tap : taps_) {
    const auto found =
        std::ranges::find(values, tap.tensor, [](const Tensor& one) { return one.info.name; });
    if (found != values.end() && found->content == Content::numbers && is_float(found->info.dtype))
      outputs.push_back(sum_up_layer_output(tap.key, tap.layer, *found));
  }
  return outputs;
}

}  // namespace infermeter::ort
