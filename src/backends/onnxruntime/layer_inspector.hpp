#pragma once

#include "backends/onnxruntime/session.hpp"

namespace infermeter::ort {

/// Looks inside a contender's model, in sessions of its own. `gpu` is null on the host.
[[nodiscard]] LayerReport inspect_layers(const Api& api, const SessionFactory& factory,
                                         const BackendSpec& spec, Gpu* gpu,
                                         const LayerRequest& request);

}  // namespace infermeter::ort
