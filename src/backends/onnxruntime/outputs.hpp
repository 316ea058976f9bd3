#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/onnxruntime/api.hpp"
#include "model/tensor.hpp"

namespace infermeter::ort {

/// Returns nothing unless the value is a tensor of numbers in a type that we know.
[[nodiscard]] std::optional<TensorInfo> describe(const Api& api, const OrtValue* value);

/// Fills `to` from a GPU's memory.
using Download = std::function<void(Bytes& to, const void* from)>;

/// Copies a call's outputs, and takes sequences and maps apart. Without `download`, they are all in
/// host memory.
[[nodiscard]] std::vector<Tensor> read_outputs(const Api& api, std::span<const std::string> names,
                                               std::span<OrtValue* const> values,
                                               const Download& download = {});

}  // namespace infermeter::ort
