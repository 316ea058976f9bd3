#pragma once

#include "app/suite/entries.hpp"

namespace infermeter {

/// Gives each `load` entry a journal of its own, beside the suite's result.
void place_journals(std::span<SuiteEntry> entries, const std::string& result_file, bool resume);

/// Measures the entries in turn, into one result. The cases that `earlier` finished are kept, if
/// their entries, runtimes and devices have not changed. An entry that cannot start becomes failed
/// rows.
[[nodiscard]] Result run_suite(std::span<const SuiteEntry> entries, const Result* earlier,
                               Observer& observer);

/// Removes the journals that are done with, and returns the errors of the `load` entries.
[[nodiscard]] std::vector<std::string> finish_loads(std::span<const SuiteEntry> entries,
                                                    const Result& result, bool saved);

}  // namespace infermeter
