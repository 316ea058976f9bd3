#pragma once

#include "app/compare/matching.hpp"

namespace infermeter::compare {

/// Pools the runs of a match into the rows "before" and "after", and has them judged, unpaired.
[[nodiscard]] CaseResult compared_case(const Match& match, const Judging& judging);

}  // namespace infermeter::compare
