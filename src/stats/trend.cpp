#include "stats/trend.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "stats/distribution.hpp"

namespace infermeter {
namespace {

constexpr double notable_drift = 0.1;

std::optional<double> drift_between_thirds(std::span<const double> values) {
  const std::size_t third = values.size() / 3;
  if (third < 3) return std::nullopt;
  const auto sorted = [](std::span<const double> part) {
    std::vector<double> copy(part.begin(), part.end());
    std::ranges::sort(copy);
    return copy;
  };
  const std::vector<double> early = sorted(values.first(third));
  const std::vector<double> late = sorted(values.last(third));
  const bool apart =
      quantile(early, 0.9) < quantile(late, 0.1) || quantile(late, 0.9) < quantile(early, 0.1);
  const double change = (quantile(late, 0.5) / quantile(early, 0.5)) - 1;
  return apart && std::abs(change) > notable_drift ? std::optional(change) : std::nullopt;
}

}  // namespace

bool has_settled(std::span<const double> turn_medians) {
  // The window grows with the warm-up, so that a slow decline is not mistaken for a plateau.
  const std::size_t window = std::max<std::size_t>(3, turn_medians.size() / 3);
  if (turn_medians.size() < 2 * window) return false;
  const auto median = [](std::span<const double> part) {
    return median_of({part.begin(), part.end()});
  };
  const auto recent = turn_medians.last(2 * window);
  return median(recent.last(window)) >= 0.98 * median(recent.first(window));
}

std::optional<double> drift_of(std::span<const Round> rounds) {
  std::vector<double> all;
  std::map<std::int64_t, std::vector<double>> by_repeat;
  for (const Round& round : rounds) {
    all.push_back(round.median);
    by_repeat[round.repeat].push_back(round.median);
  }
  if (const auto drift = drift_between_thirds(all)) return drift;
  // A model that slows down as it runs starts afresh in every repeat.
  std::vector<double> drifts;
  for (const auto& [repeat, values] : by_repeat) {
    drifts.push_back(drift_between_thirds(values).value_or(0));
  }
  if (drifts.empty()) return std::nullopt;
  const double typical = median_of(drifts);
  return std::abs(typical) > notable_drift ? std::optional(typical) : std::nullopt;
}

}  // namespace infermeter
