#pragma once

#include <optional>

#include "backends/onnxruntime/graph.hpp"
#include "model/layer_output.hpp"

namespace infermeter::ort {

[[nodiscard]] std::vector<GraphNode> nodes_in_file(const std::string& path);

/// Taps are the tensors of a source model that are worth reading. Of our own export, they are those
/// that PyTorch can show too, and of any other file all.
class Taps {
 public:
  /// Takes those that the ONNX file at `path` still has, or just the one whose key is `only`.
  Taps(std::span<const GraphNode> source, const std::string& path,
       const std::optional<std::string>& only);

  /// Returns the tensors that the model must be made to put out.
  [[nodiscard]] const std::vector<std::string>& tensors() const { return tensors_; }
  [[nodiscard]] std::vector<LayerOutput> sum_up(std::span<const Tensor> values) const;

 private:
  struct Tap {
    std::string tensor;
    std::string key;
    std::string layer;
  };

  std::vector<Tap> taps_;
  std::vector<std::string> tensors_;
};

}  // namespace infermeter::ort
