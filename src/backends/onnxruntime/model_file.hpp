#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "model/model_info.hpp"

namespace infermeter::ort {

/// This holds what an ONNX file says that the runtime's API does not tell.
struct ModelFacts {
  std::vector<InputSpec> inputs;         ///< Conversions need these before any runtime is loaded.
  std::set<std::string> external_files;  ///< The paths are relative to the model.
  /// This maps each tensor that looks rows up to the number of rows in the smallest such table.
  std::map<std::string, std::int64_t> index_bounds;
  std::optional<std::string> precision;  ///< This is the lowest among its weights and operators.
  /// It has attention, and matrices hold more of its weights than convolutions do.
  bool is_transformer = false;
  /// Only such operators can use TF32. A model that has not been scanned is taken to have one.
  bool multiplies_matrices = true;
};

/// Refuses what is not a whole ONNX model. `path` is for the messages.
[[nodiscard]] ModelFacts scan_model(std::string_view bytes, const std::string& path);

/// Translates ONNX's number for an element type, which ONNX Runtime shares.
[[nodiscard]] std::optional<DType> dtype_from_onnx(int code);
[[nodiscard]] int dtype_to_onnx(DType type);
/// Names a type that `dtype_from_onnx` does not know, such as "a tensor of strings".
[[nodiscard]] std::string describe_lacking_type(int code);

}  // namespace infermeter::ort
