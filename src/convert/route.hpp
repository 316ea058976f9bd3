#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/contenders.hpp"

namespace infermeter::convert {

/// The scales of int8's activations are either calibrated beforehand or found in each call.
enum class Quantization : std::uint8_t { calibrated, dynamic };
constexpr auto spellings(Quantization /*tag*/) { return std::array{"static", "dynamic"}; }

/// These are the steps from a target to the file that its contender's backend loads.
struct Route {
  std::string backend;
  bool exports = false;   ///< A PyTorch model is exported to ONNX.
  std::string precision;  ///< It is "fp16" or "int8" if the ONNX file is to be narrowed.
  /// It is absent if the model is to decide.
  std::optional<Quantization> quantization;
  bool builds = false;    ///< An engine is built from the ONNX file.
  bool compiles = false;  ///< A library is built from C++ or CUDA source.

  [[nodiscard]] bool converts() const {
    return compiles || exports || !precision.empty() || builds;
  }
};

/// Returns the keys of every backend that the target can be brought to.
[[nodiscard]] std::vector<Key> keys_of(const std::string& target);

/// Says whether a key of a PyTorch target says which model it is, and not how to run it.
[[nodiscard]] bool defines_model(const std::string& key);

/// Says whether the type is had by converting an ONNX file. OpenVINO narrows floats by itself.
[[nodiscard]] bool narrows_files(const std::string& backend, const std::string& dtype);

[[nodiscard]] std::string backend_of(const ContenderPlan& contender);

/// Says why the contender's backend cannot have its precision, if it cannot.
[[nodiscard]] std::optional<std::string> precision_conflict(const ContenderPlan& contender);

/// Refuses the key `quantize` if no contender that has it is quantised.
void require_int8_for_quantize(const std::vector<ContenderPlan>& contenders);

/// Refuses a precision that the backend's tooling does not make.
[[nodiscard]] Route route_for(const ContenderPlan& contender);

}  // namespace infermeter::convert
