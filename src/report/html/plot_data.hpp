#pragma once

#include <span>

#include "formats/archive.hpp"
#include "model/metrics.hpp"
#include "model/result.hpp"

// These functions reduce samples, rounds and timelines to what a chart can show. They return null
// if there is nothing to draw.
namespace infermeter {

/// Counts the samples in bins of equal ratio, and gives the marks to draw among them.
[[nodiscard]] Json distribution_data(const Metric& metric, const Unit& unit);

/// Gives at most `points` points. Neighbours that share one give it their median and extremes.
[[nodiscard]] Json rounds_data(std::span<const Round> rounds, Statistic statistic,
                               std::size_t points);
[[nodiscard]] Json soak_data(const Soak& soak);

[[nodiscard]] Json efficiency_data(const Efficiency& efficiency);

}  // namespace infermeter
