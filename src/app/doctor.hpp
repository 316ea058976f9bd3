#pragma once

#include <string>

namespace infermeter {

/// Lists the devices and runtimes that were found, and how to get the missing ones.
[[nodiscard]] std::string examine_machine(const std::string& python, std::size_t width);

}  // namespace infermeter
