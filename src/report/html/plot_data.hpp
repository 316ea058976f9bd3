#pragma once

#include <span>

#include "formats/archive.hpp"
#include "model/result.hpp"

// Samples, rounds and timelines, reduced to what a chart can show. Null stands for nothing to draw.
namespace infermeter {

/// Counts in bins of equal ratio from `low` to `high`, and the marks to draw among them.
[[nodiscard]] Json distribution_data(const Metric& metric);

/// At most `points` points. Where neighbours share one, it is their median, with their extremes.
[[nodiscard]] Json rounds_data(std::span<const Round> rounds, Statistic statistic,
                               std::size_t points);
[[nodiscard]] Json soak_data(const Soak& soak);

[[nodiscard]] Json efficiency_data(const Efficiency& efficiency);

}  // namespace infermeter
