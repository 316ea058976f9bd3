#pragma once

#include "model/result.hpp"

namespace infermeter {

[[nodiscard]] const char* version();

/// Returns an empty result for this machine and this moment. Looking for GPUs starts the driver, so
/// it is done only on request.
[[nodiscard]] Result begin_result(bool with_gpus);

/// Contenders may use several versions of one runtime, which are then listed together.
void note_runtime(Environment& environment, const std::string& runtime, const std::string& version);

/// Lists the devices and runtimes that were found, and how to get the missing ones.
[[nodiscard]] std::string examine_machine(const std::string& python, std::size_t width);

}  // namespace infermeter
