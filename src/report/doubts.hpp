#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/result.hpp"

namespace infermeter {

/// Says why verdicts are inconclusive and what would settle them, in one text for each cause. A
/// comparison that was saved without its `doubt` is passed over.
[[nodiscard]] std::vector<std::string> explain_doubts(std::span<const CaseResult* const> cases);
[[nodiscard]] std::vector<std::string> explain_doubts(std::span<const CaseResult> cases);

}  // namespace infermeter
