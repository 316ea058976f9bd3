#pragma once

#include <optional>
#include <span>

#include "model/result.hpp"

namespace infermeter {

/// Says whether warm-up turns, given by their median times, have stopped getting faster.
[[nodiscard]] bool has_settled(std::span<const double> turn_medians);

/// Returns the relative change from the first third of the rounds to the last, if it is large and
/// stands clear of the scatter between rounds.
[[nodiscard]] std::optional<double> drift_of(std::span<const Round> rounds);

}  // namespace infermeter
