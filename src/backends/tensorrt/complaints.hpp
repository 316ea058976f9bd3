#pragma once

#include <span>
#include <string>

#include "base/error.hpp"

namespace infermeter::trt {

/// Says why an engine did not load, from the errors that TensorRT logged: the cause and what to do,
/// then TensorRT's own words. `runtime` is its name and version.
[[nodiscard]] Error explain_load_failure(std::span<const std::string> errors,
                                         const std::string& runtime);

}  // namespace infermeter::trt
