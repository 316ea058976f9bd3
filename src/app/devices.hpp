#pragma once

#include <optional>
#include <string>

namespace infermeter {

struct DeviceChoice {
  bool automatic = false;
  std::optional<int> gpu;  ///< It is absent for the CPU, and when the choice is automatic.
};

/// Reads `auto`, `cpu` or `cuda[:N]`. `what` names the flag or key.
[[nodiscard]] DeviceChoice read_device(const std::string& text, const std::string& what);
/// Reads the same, and refuses a GPU that is not there.
[[nodiscard]] DeviceChoice require_device(const std::string& text, const std::string& what);
[[nodiscard]] std::string device_name(std::optional<int> gpu);
/// Tells whether the GPU admits only one process at a time.
[[nodiscard]] bool is_exclusive(std::optional<int> gpu);

}  // namespace infermeter
