#pragma once

#include "model/result.hpp"

namespace infermeter {

struct CaseRecord;

/// Adds the warnings that the measurements call for; docs/results.md lists their codes.
void diagnose(const CaseRecord& record, CaseResult& result);

// The parts of `diagnose` that need only the result.
void diagnose_comparisons(CaseResult& result, std::string_view how_to_measure_more);
void diagnose_telemetry(CaseResult& result);

}  // namespace infermeter
