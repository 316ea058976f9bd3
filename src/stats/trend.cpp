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

std::optional<TwoSpeeds> two_speeds_of(std::span<const Round> rounds) {
  constexpr std::size_t fewest_rounds = 20;
  constexpr double least_ratio = 1.5;
  std::vector<double> logs;
  for (const Round& round : rounds) {
    if (round.median > 0 && round.disturbed != true) logs.push_back(std::log(round.median));
  }
  if (logs.size() < fewest_rounds) return std::nullopt;
  std::ranges::sort(logs);
  // Each group has at least a sixth of the rounds. The gap is taken between the groups' own
  // deciles, so that a few rounds in between do not close it, and it must exceed their spreads.
  std::optional<TwoSpeeds> best;
  double widest = 0;
  for (std::size_t cut = logs.size() / 6; cut <= logs.size() - (logs.size() / 6); ++cut) {
    const auto low = std::span(logs).first(cut);
    const auto high = std::span(logs).subspan(cut);
    const auto spread = [](auto group) { return quantile(group, 0.75) - quantile(group, 0.25); };
    const double gap = quantile(high, 0.1) - quantile(low, 0.9);
    if (gap < std::max({std::log(least_ratio), spread(low), spread(high)})) continue;
    if (const double step = high.front() - low.back(); step > widest) {
      widest = step;
      best = {std::exp(quantile(low, 0.5)), std::exp(quantile(high, 0.5)),
              static_cast<double>(high.size()) / static_cast<double>(logs.size())};
    }
  }
  return best;
}

}  // namespace infermeter
