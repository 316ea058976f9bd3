#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "app/plan.hpp"

namespace infermeter {

/// What a plan would be measured with today, as far as is known without starting a worker.
struct InstalledRuntimes {
  /// Names, as in `Environment::runtimes`, and versions. Contenders may differ in a version.
  std::set<std::pair<std::string, std::string>> versions;
  /// Of those versions, the devices and the limit on threads.
  std::string digest;

  /// Whether `version` of the runtime is among them. Not every source of a version gives the part
  /// after a plus sign, so that is left out.
  [[nodiscard]] bool has(const std::string& runtime, const std::string& version) const;
  [[nodiscard]] bool uses(const std::string& runtime) const;
};

/// Absent for a plan that a runtime or a device is missing for, and for a plan of `load`.
[[nodiscard]] std::optional<InstalledRuntimes> installed_runtimes(const Plan& plan);

}  // namespace infermeter
