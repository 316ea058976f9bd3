#pragma once

#include <string>
#include <vector>

#include "backends/onnxruntime/api.hpp"
#include "measure/backend.hpp"

namespace infermeter::ort {

/// Creates sessions for one contender: its model, on its provider, with its options.
class SessionFactory {
 public:
  SessionFactory(const Api& api, const BackendSpec& spec);

  /// `gpu` is null unless the provider is CUDA or TensorRT.
  [[nodiscard]] Owned<OrtSession> create(const Gpu* gpu) const;
  /// Returns "cpu", "cuda", "tensorrt" or the path of a plugin.
  [[nodiscard]] const std::string& provider() const { return provider_; }

 private:
  void register_plugin();
  void append_providers(OrtSessionOptions* options, const Gpu* gpu) const;

  const Api& api_;
  const BackendSpec& spec_;
  std::string provider_;
  Owned<OrtEnv> environment_;
  std::vector<const OrtEpDevice*> plugin_devices_;
};

/// Returns which provider runs which nodes. The runtime tells that from version 1.24 on.
[[nodiscard]] std::optional<Placement> read_placement(const Api& api, const OrtSession* session);

}  // namespace infermeter::ort
