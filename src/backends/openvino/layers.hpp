#pragma once

#include "backends/openvino/request.hpp"
#include "measure/backend.hpp"

namespace infermeter::openvino {

/// Times the layers of the spec's model, or reads their outputs, with the properties of `core`.
[[nodiscard]] LayerReport inspect_layers(const Api& api, void* core, const BackendSpec& spec,
                                         const LayerRequest& request);

}  // namespace infermeter::openvino
