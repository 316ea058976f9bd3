#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "model/result.hpp"

namespace infermeter {

/// An estimate is the logarithm of a figure or of a ratio, with the half-width of its interval.
struct Estimate {
  double value = 0;
  std::optional<double> half_width;  ///< It needs two rounds.
  std::int64_t rounds = 0;
  std::int64_t repeats = 0;
  double round_variance = 0;   ///< This is the variance of the rounds within a repeat.
  double repeat_variance = 0;  ///< This is the variance of the repeats, their rounds' included.
  bool thin_tail = false;  ///< It has no interval, since too few samples lie beyond its percentile.

  /// Returns the part of `repeat_variance` that the rounds of a repeat explain.
  [[nodiscard]] double variance_from_rounds() const {
    return round_variance * static_cast<double>(repeats) / static_cast<double>(rounds);
  }
};

/// Estimates one contender's own figure.
[[nodiscard]] Estimate estimate_level(std::span<const Round> all, Statistic statistic,
                                      double confidence = 0.95);

/// Gives the metric the interval that its rounds allow, if any.
void set_interval(Metric& metric, Statistic statistic);

/// Estimates baseline over contender, from the rounds that they share or, unpaired, from all.
[[nodiscard]] Estimate estimate_speedup(std::span<const Round> baseline,
                                        std::span<const Round> contender, Statistic statistic,
                                        bool paired, double confidence = 0.95);

}  // namespace infermeter
