#pragma once

#include <cstdlib>
#include <string>

namespace infermeter {

/// Returns an environment variable. One that is empty counts as not set, and gives `fallback`.
[[nodiscard]] inline std::string variable(const char* name, const char* fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : fallback;
}

}  // namespace infermeter
