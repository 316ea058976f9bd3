#pragma once

#include "load/request_stats.hpp"

namespace infermeter::load {

/// Whether a case may end early: its gate is decided, and its intervals are within `--ci-width`.
[[nodiscard]] bool is_settled(const LoadPlan& plan, const CaseStats& stats);

}  // namespace infermeter::load
