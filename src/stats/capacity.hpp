#pragma once

#include <array>
#include <optional>
#include <span>

#include "model/capacity.hpp"

namespace infermeter {

/// Returns the share of a block's requests that count as misses. A queue that grows would make
/// misses of them all.
[[nodiscard]] double missed_share(const RateTrial& trial);

struct CapacityEstimate {
  double rate = 0;
  std::array<double, 2> ci95{};
};

/// Estimates the rate at which the share `attainment` of the requests meets its limits. That takes
/// a block which meets it, and one which does not.
[[nodiscard]] std::optional<CapacityEstimate> estimate_capacity(std::span<const RateTrial> trials,
                                                                double attainment);

/// Returns a rate that the capacity is not below, or nothing if no block shows one.
[[nodiscard]] std::optional<double> least_capacity(std::span<const RateTrial> trials,
                                                   double attainment);

}  // namespace infermeter
