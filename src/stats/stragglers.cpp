#include "stats/stragglers.hpp"

#include <algorithm>
#include <cmath>

#include "stats/distribution.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

std::optional<double> lag_of(std::span<const std::optional<Estimate>> levels, std::size_t which,
                             double margin, double least) {
  std::vector<double> others;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (const auto& level = levels[i]; level && i != which) others.push_back(level->value);
  }
  const auto& own = levels[which];
  if (!own || !own->half_width || others.empty()) return std::nullopt;
  const double typical = median_of(others);
  for (double& level : others) level = std::abs(level - typical);
  // This is three standard deviations, taken from the median absolute deviation, which other
  // stragglers do not inflate.
  const double scatter = others.size() < 3 ? 0 : 3 * 1.4826 * median_of(others);
  const double lag = own->value - typical;
  const bool slow =
      lag - *own->half_width > std::log1p(margin) && lag > std::max(scatter, std::log1p(least));
  return slow ? std::optional(std::exp(lag)) : std::nullopt;
}

}  // namespace

std::vector<std::optional<double>> find_stragglers(std::span<const Metric* const> metrics,
                                                   double margin) {
  std::vector<std::optional<double>> lags(metrics.size());
  for (const Statistic statistic : {Statistic::median, Statistic::mean}) {
    std::vector<std::optional<Estimate>> levels;
    for (const Metric* metric : metrics) {
      const bool measured = metric != nullptr && !metric->rounds.empty();
      levels.push_back(measured ? std::optional(estimate_level(metric->rounds, statistic))
                                : std::nullopt);
    }
    for (std::size_t i = 0; i < lags.size(); ++i) {
      // Means catch a device that stalls between quick calls. Stalls also make their interval wide,
      // so it need only be above the others, but the lag itself must be large.
      if (!lags[i])
        lags[i] = statistic == Statistic::median ? lag_of(levels, i, margin, margin)
                                                 : lag_of(levels, i, 0, 3 * margin);
    }
  }
  return lags;
}

}  // namespace infermeter
