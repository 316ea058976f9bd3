#pragma once

#include <span>
#include <vector>

#include "backends/openvino/api.hpp"
#include "base/units.hpp"
#include "model/model_info.hpp"

namespace infermeter::openvino {

/// Reads an ONNX or IR file.
[[nodiscard]] Handle read_model(const Api& api, void* core, const std::string& path);

/// Describes the inputs of a model that has been read.
[[nodiscard]] std::vector<InputSpec> describe_inputs(const Api& api, void* model);

/// A node of the compiled graph.
struct Node {
  std::string name;
  std::string type;
  std::string implementation;  ///< It ends with the type that the node computes in.
  Seconds average{};           ///< It is zero unless the core counts performance.
};

/// Holds a model that is compiled for the shapes of some inputs, and one request on it.
class Request {
 public:
  /// Fixes the shapes of `model`, and compiles it with the properties of `core`.
  Request(const Api& api, void* core, void* model, std::vector<Tensor> inputs);

  void call() const { api_.check(infer_(request_.get())); }
  /// Returns the inputs that it had.
  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs);
  void move_inputs();
  /// Copies the last call's outputs, and sets every bit of the memory that they leave.
  [[nodiscard]] std::vector<Tensor> take_outputs() const;

  [[nodiscard]] std::string property(const char* name) const;
  [[nodiscard]] std::vector<Node> nodes() const;

 private:
  [[nodiscard]] std::span<std::byte> bytes_of(const Handle& tensor) const;

  const Api& api_;
  int (*infer_)(void*);
  std::vector<Tensor> inputs_;
  std::vector<std::size_t> places_;  ///< Each input has this place among the model's.
  std::vector<Handle> tensors_;
  Handle compiled_{nullptr, nullptr};
  Handle request_{nullptr, nullptr};
};

}  // namespace infermeter::openvino
