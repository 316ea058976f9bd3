#pragma once

#include <span>

#include "app/plan.hpp"

namespace infermeter {

struct SuiteEntry {
  std::string name;
  Plan plan;
  Outline outline;
  std::string digest;  ///< Of all that decides its measurements.
};

/// Measures the entries in turn, into one result. The cases that `earlier` finished are kept, if
/// their entries, runtimes and devices have not changed. An entry that cannot start becomes failed
/// rows.
[[nodiscard]] Result run_suite(std::span<const SuiteEntry> entries, const Result* earlier,
                               Observer& observer);

}  // namespace infermeter
