#pragma once

#include "model/result.hpp"

namespace infermeter {

struct CaseRecord;

/// Adds the warnings that the measurements call for; docs/results.md lists their codes.
void diagnose(const CaseRecord& record, CaseResult& result);

/// Adds only the warnings about the GPUs' state, which need no record.
void diagnose_telemetry(CaseResult& result);

}  // namespace infermeter
