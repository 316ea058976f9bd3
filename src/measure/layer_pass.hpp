#pragma once

#include "measure/study.hpp"

namespace infermeter {

/// Adds each contender's layers to a finished case, and compares them with the baseline's. Every
/// contender gets a worker of its own for this, and a failure there costs only a warning.
void add_layers(CaseResult& result, std::size_t case_index, const Schedule& schedule, Bench& bench);

}  // namespace infermeter
