#pragma once

#include <span>
#include <string>
#include <string_view>

#include "formats/archive.hpp"
#include "model/model_info.hpp"

// These are the documents of KServe's second protocol, with Triton's extension for binary tensors.
namespace infermeter::load {

/// Reads the inputs from a model's metadata, which may list none.
[[nodiscard]] ModelInfo parse_kserve_metadata(std::string_view text);

struct KServeBody {
  std::string bytes;
  std::size_t json_length = 0;  ///< Binary tensors follow so many bytes of JSON.
};

/// Returns a request for `inputs` that also has the members of `fields`.
[[nodiscard]] KServeBody write_kserve_request(std::span<const Tensor> inputs, Json fields,
                                              bool binary);

}  // namespace infermeter::load
