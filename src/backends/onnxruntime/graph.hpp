#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// These functions read and extend the outermost graph of an ONNX file, for the look at its layers.
namespace infermeter::ort {

struct GraphNode {
  std::string name;  ///< A node without one goes by its first output.
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// It does the work of these layers of the source model. Unless PyTorch's exporter has said
  /// which, it is a layer itself.
  std::vector<std::string> layers;
  /// Our export gives its first output these keys, by which PyTorch's own tensors go too.
  std::vector<std::string> keys;
};

/// Refuses what is not a whole ONNX model.
[[nodiscard]] std::vector<GraphNode> read_graph_nodes(std::string_view model);

/// Returns the same model with a name for every node, and with `outputs` among its outputs.
[[nodiscard]] std::string with_names_and_outputs(std::string_view model,
                                                 std::span<const std::string> outputs);

}  // namespace infermeter::ort
