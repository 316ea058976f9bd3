#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace infermeter::trt {

/// This is what an engine tells of its arithmetic. Each is absent where it does not tell.
struct Precision {
  std::optional<std::string> lowest;  ///< It is "tf32" also where that cannot be ruled out.
  std::optional<bool> tf32;
};

/// Reads the JSON of TensorRT's engine inspector, which covers all profiles. It holds types only if
/// the engine was built with detailed profiling verbosity.
[[nodiscard]] Precision read_precision(std::string_view inspection, bool gpu_has_tf32);

}  // namespace infermeter::trt
