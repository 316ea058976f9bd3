#pragma once

#include "load/schedule/block_recorder.hpp"

namespace infermeter::load {

/// Sends a case's first requests once more, untimed and without tags: twice to the baseline, and
/// once to each other contender. The case's `outputs` then say who gave the baseline's answers.
void check_answers(const LoadContext& context, std::size_t case_index);

}  // namespace infermeter::load
