#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/result.hpp"

namespace infermeter {

[[nodiscard]] CpuInfo describe_cpu();
[[nodiscard]] std::string describe_os();

/// Returns what can still be allocated without swapping, within any container limit.
[[nodiscard]] std::int64_t available_memory();

/// Returns how many processes the kernel has ended for want of memory, if it tells.
[[nodiscard]] std::optional<std::int64_t> out_of_memory_kills();

/// Returns this process's highest resident memory since the last reset.
[[nodiscard]] std::optional<std::int64_t> peak_memory();
/// Starts the count again from what is resident now.
void restart_peak_memory();
/// Does so after returning free memory to the system.
void reset_peak_memory();

}  // namespace infermeter
