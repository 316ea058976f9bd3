#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "measure/backend.hpp"
#include "measure/check/unseen_times.hpp"
#include "plan/inputs.hpp"

namespace infermeter {

struct CaseRecord;

/// This holds what the checks know about one contender in one case, apart from its outputs.
struct CheckRecord {
  /// It is absent where the program does not make the inputs, as in `ops` and `race`.
  std::optional<ResolvedInputs> inputs;
  std::set<std::string> changed_inputs;
  bool timed_on_changed_inputs = false;
  /// It says whether the checks had more than one input for it, and is absent if none ran.
  std::optional<bool> met_other_inputs;
  UnseenTimes times;
  Seconds timed{};  ///< This is the median of the rounds to which `times` belong.
  std::int64_t calls_at_last_status = 0;

  /// `calls` counts the contender's timed calls so far.
  void add_status(const BackendStatus& status, std::int64_t calls);
};

/// Adds the warnings about inputs to a judged result, and withholds the verdicts that a contender
/// has not worked for.
void apply_checks(const CaseRecord& record, CaseResult& result);

}  // namespace infermeter
