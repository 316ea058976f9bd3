#pragma once

#include "load/request_stats.hpp"

namespace infermeter::load {

/// Says whether a case may end early, by the rule in judge/stopping.hpp. It may be called after
/// every round, since it counts its looks at a gate in `stats`.
[[nodiscard]] bool is_settled(const LoadPlan& plan, CaseStats& stats);

}  // namespace infermeter::load
