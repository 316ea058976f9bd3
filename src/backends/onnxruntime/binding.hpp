#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/onnxruntime/api.hpp"
#include "base/uncopyable.hpp"
#include "device/gpu.hpp"
#include "measure/backend.hpp"
#include "model/tensor.hpp"

namespace infermeter::ort {

/// This is a session tied to one case's inputs. Outputs are allocated by the runtime in every call,
/// as they are in PyTorch, so their shapes need not be known and may change. The runtime never
/// writes to its inputs.
class Binding : public Checkable {
 public:
  virtual void call() = 0;
  [[nodiscard]] virtual Stages* stages() { return nullptr; }
};

struct Signature {
  const Api& api;
  OrtSession* session;
  std::vector<Tensor> inputs;
  std::vector<std::string> output_names;
};

[[nodiscard]] std::unique_ptr<Binding> bind_on_host(Signature signature);

/// With `copies`, each call moves the inputs and outputs from and to pinned memory. With `graph`,
/// the outputs keep their addresses, as a captured graph needs.
[[nodiscard]] std::unique_ptr<Binding> bind_on_gpu(Signature signature, Gpu& gpu, bool copies,
                                                   bool graph);

}  // namespace infermeter::ort
