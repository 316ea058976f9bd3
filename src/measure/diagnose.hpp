#pragma once

#include "core/result.hpp"

namespace infermeter {

struct CaseRecord;

template <class... Args>
void warn(CaseResult& result, const char* code, fmt::format_string<Args...> text, Args&&... args) {
  result.warnings.push_back({code, fmt::format(text, std::forward<Args>(args)...)});
}

/// Adds the warnings that the measurements call for; docs/results.md lists their codes.
void diagnose(const CaseRecord& record, CaseResult& result);

// The parts of `diagnose` that need only the result.
void diagnose_comparisons(CaseResult& result, std::string_view how_to_measure_more);
void diagnose_telemetry(CaseResult& result);

}  // namespace infermeter
