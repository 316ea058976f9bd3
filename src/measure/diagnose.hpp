#pragma once

#include "core/result.hpp"

namespace infermeter {

struct CaseRecord;

/// Adds the warnings that the measurements call for; docs/warnings.md lists their codes.
void diagnose(const CaseRecord& record, CaseResult& result);

/// The part of `diagnose` that concerns the state of the GPUs.
void diagnose_telemetry(CaseResult& result);

}  // namespace infermeter
