#pragma once

#include <string>
#include <vector>

#include "backends/onnxruntime/api.hpp"
#include "measure/backend.hpp"

namespace infermeter::ort {

/// A variant is a session for the look at the layers, which is never captured as a CUDA graph. Each
/// part may be empty.
struct SessionVariant {
  std::string model;  ///< These bytes stand in for the target's.
  std::string profile_prefix;
  std::string optimized_file;  ///< The graph is written here as it will run.
};

/// Creates sessions for one contender: its model, on its provider, with its options.
class SessionFactory {
 public:
  SessionFactory(const Api& api, const BackendSpec& spec);

  /// `gpu` is null unless the provider is CUDA or TensorRT.
  [[nodiscard]] Owned<OrtSession> create(const Gpu* gpu,
                                         const SessionVariant* variant = nullptr) const;
  /// Returns "cpu", "cuda", "tensorrt" or the path of a plugin.
  [[nodiscard]] const std::string& provider() const { return provider_; }

 private:
  void register_plugin();
  void append_providers(OrtSessionOptions* options, const Gpu* gpu, bool may_capture) const;
  void apply_variant(OrtSessionOptions* options, const SessionVariant& variant) const;

  const Api& api_;
  const BackendSpec& spec_;
  std::string provider_;
  Owned<OrtEnv> environment_;
  std::vector<const OrtEpDevice*> plugin_devices_;
};

[[nodiscard]] std::vector<std::string> output_names(const Api& api, const OrtSession* session);

/// Returns which provider runs which nodes. The runtime tells that from version 1.24 on.
[[nodiscard]] std::optional<Placement> read_placement(const Api& api, const OrtSession* session);

}  // namespace infermeter::ort
