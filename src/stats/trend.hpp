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

struct TwoSpeeds {
  double fast = 0;
  double slow = 0;
  double slow_share = 0;  ///< This share of the rounds is slow.
};

/// Returns the two groups into which the rounds' medians fall, if there is a wide gap between them.
[[nodiscard]] std::optional<TwoSpeeds> two_speeds_of(std::span<const Round> rounds);

}  // namespace infermeter
