#pragma once

#include <string>
#include <string_view>

namespace infermeter::trt {

/// Returns the part of an engine file that TensorRT reads. Ultralytics puts a length and that many
/// bytes of JSON in front of it; they are checked and left out, and nothing that they say is used.
/// Refuses what is not an engine. `path` is for the messages.
[[nodiscard]] std::string_view engine_within(std::string_view file, const std::string& path);

}  // namespace infermeter::trt
