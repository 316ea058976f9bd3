#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "app/plan.hpp"

namespace infermeter {

/// Says what a plan would be measured with today, as far as is known without starting a worker.
struct InstalledRuntimes {
  /// These pair a name, as in `Environment::runtimes`, with each version that a contender uses.
  std::set<std::pair<std::string, std::string>> versions;
  /// This covers those versions, the devices and the limit on threads.
  std::string digest;

  /// Tells whether `version` of the runtime is among them. Not every source of a version gives the
  /// part after a plus sign, so that is left out.
  [[nodiscard]] bool has(const std::string& runtime, const std::string& version) const;
  [[nodiscard]] bool uses(const std::string& runtime) const;
};

/// Returns nothing if a runtime or a device is missing, and for a plan of `load`.
[[nodiscard]] std::optional<InstalledRuntimes> installed_runtimes(const Plan& plan);

}  // namespace infermeter
