#include "stats/capacity.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

// The odds of a miss are taken to rise as a power of the rate, above a floor of misses that no rate
// causes. Every curve of a grid is weighed by how well it explains the blocks, which also works
// where a server goes from no misses to all at once. Misses come in clusters, so a request counts
// for only as much as the scatter between blocks allows (Wedderburn's quasi-likelihood, 1974).
namespace infermeter {
namespace {

constexpr std::size_t rates_in_the_grid = 100;
constexpr std::array powers{3.0, 4.5, 7.0, 10.0, 16.0, 25.0, 40.0, 80.0, 200.0};
/// These are shares of the misses that are allowed.
constexpr std::array floors{0.01, 0.3, 0.7};
/// Until the blocks show otherwise, misses are taken to come in clusters of so many.
constexpr double usual_cluster = 5;
constexpr double blocks_of_belief = 3;
constexpr double least_reach = 0.035;
/// A few blocks mostly miss the rare large cluster, so the interval is wider than 95% of the
/// weight.
constexpr double weight_beyond_an_end = 0.005;

struct MissCurve {
  double log_rate = 0;  ///< Here the share of misses is the one that is allowed.
  double power = 0;
  double floor = 0;
  double log_odds = 0;  ///< These are the odds, at that rate, of a miss that the load causes.
  double fit = -HUGE_VAL;

  [[nodiscard]] double misses_at(double other_log_rate) const {
    // No block is certain to miss everything, since each starts with an empty queue.
    constexpr double ceiling = 0.99;
    return floor +
           ((ceiling - floor) / (1 + std::exp(-log_odds - (power * (other_log_rate - log_rate)))));
  }
};

struct WeighedBlock {
  double log_rate = 0;
  double requests = 0;
  double share = 0;
};

/// Returns the curves with rates from `low` to `high`, in order of rate, each with its likelihood.
std::vector<MissCurve> fit_curves(std::span<const WeighedBlock> blocks, double low, double high,
                                  double allowed) {
  std::vector<MissCurve> curves;
  for (std::size_t i = 0; i < rates_in_the_grid; ++i) {
    for (const double power : powers) {
      for (const double part : floors) {
        const double caused = allowed * (1 - part) / (1 - (allowed * part));
        MissCurve curve{std::lerp(low, high, static_cast<double>(i) / (rates_in_the_grid - 1)),
                        power, allowed * part, std::log(caused / (1 - caused)), 0};
        for (const WeighedBlock& block : blocks) {
          const double expected = curve.misses_at(block.log_rate);
          curve.fit += block.requests * ((block.share * std::log(expected)) +
                                         ((1 - block.share) * std::log(1 - expected)));
        }
        curves.push_back(curve);
      }
    }
  }
  return curves;
}

/// Returns how many times more the blocks scatter about `curve` than independent requests would.
double cluster_size(std::span<const WeighedBlock> blocks, const MissCurve& curve, double allowed) {
  double squares = usual_cluster * blocks_of_belief;
  double count = blocks_of_belief - 2;
  for (const WeighedBlock& block : blocks) {
    const double expected = curve.misses_at(block.log_rate);
    const double variance = std::max(expected * (1 - expected), allowed / 2);
    squares += block.requests * std::pow(block.share - expected, 2) / variance;
    // A block far from the crossing cannot scatter, and so says little about clusters.
    count += expected * (1 - expected) / variance;
  }
  return std::max(1.0, squares / count);
}

/// Returns the logarithms of the rates below which lie little, half, and nearly all of the weight.
std::array<double, 3> weigh_curves(std::span<const WeighedBlock> blocks, double low, double high,
                                   double allowed) {
  const std::vector<MissCurve> curves = fit_curves(blocks, low, high, allowed);
  const MissCurve best = std::ranges::max(curves, {}, &MissCurve::fit);
  const double cluster = cluster_size(blocks, best, allowed);
  std::vector<double> reached;
  for (const MissCurve& curve : curves)
    reached.push_back((reached.empty() ? 0 : reached.back()) +
                      std::exp((curve.fit - best.fit) / cluster));
  const auto rate_at = [&](double share) {
    return curves[static_cast<std::size_t>(
                      std::ranges::lower_bound(reached, share * reached.back()) - reached.begin())]
        .log_rate;
  };
  const double step = (high - low) / (rates_in_the_grid - 1);
  return {rate_at(weight_beyond_an_end) - step, rate_at(0.5),
          rate_at(1 - weight_beyond_an_end) + step};
}

/// Returns the rate that the server served in the blocks in which its queue grew, or else zero.
double saturated_rate(std::span<const RateTrial> trials) {
  double requests = 0;
  double sum = 0;
  for (const RateTrial& trial : trials) {
    if (!trial.grew) continue;
    requests += static_cast<double>(trial.requests);
    sum += static_cast<double>(trial.requests) * trial.throughput.value_or(0);
  }
  return sum / std::max(1.0, requests);
}

/// Returns the share to within which so short a block shows what its rate does in the long run.
double blur_of(const RateTrial& trial) {
  return 1.5 / std::sqrt(std::max(1.0, static_cast<double>(trial.requests)));
}

}  // namespace

double missed_share(const RateTrial& trial) {
  return trial.grew || trial.requests == 0
             ? 1
             : static_cast<double>(trial.misses) / static_cast<double>(trial.requests);
}

std::optional<CapacityEstimate> estimate_capacity(std::span<const RateTrial> trials,
                                                  double attainment) {
  const double allowed = 1 - attainment;
  std::vector<WeighedBlock> blocks;
  double highest_met = -HUGE_VAL;
  double lowest_missed = HUGE_VAL;
  const double saturated = saturated_rate(trials);
  for (RateTrial trial : trials) {
    if (!trial.rate) continue;
    // Below the rate that the server can serve, a queue grows only for a while.
    trial.grew = trial.grew && trial.rate >= saturated;
    const WeighedBlock block{std::log(*trial.rate),
                             std::max(1.0, static_cast<double>(trial.requests)),
                             missed_share(trial)};
    blocks.push_back(block);
    if (block.share <= allowed) highest_met = std::max(highest_met, block.log_rate);
    if (block.share > allowed) lowest_missed = std::min(lowest_missed, block.log_rate);
  }
  if (std::isinf(highest_met) || std::isinf(lowest_missed)) return std::nullopt;
  const auto [low, high] = std::minmax(highest_met, lowest_missed);
  constexpr double reach = 1.5;
  const std::array rough = weigh_curves(blocks, low - reach, high + reach, allowed);
  // The curve need only hold near the crossing, so the finer grid leaves out the blocks far from
  // it.
  const double near = std::max(0.35, rough[2] - rough[0]);
  std::erase_if(blocks, [&](const WeighedBlock& block) {
    return std::abs(block.log_rate - rough[1]) > near;
  });
  const double margin = (rough[2] - rough[0]) / 2;
  const std::array fine = blocks.size() < 6
                              ? rough
                              : weigh_curves(blocks, rough[0] - margin, rough[2] + margin, allowed);
  // More blocks of the same length would not make up for this, nor for a queue that takes longer
  // than a block to settle.
  const double blur = blur_of(std::ranges::max(trials, {}, &RateTrial::requests));
  const auto reach_to = [&](double end) {
    return std::exp(std::hypot(end - fine[1], blur, least_reach));
  };
  const double rate = std::exp(fine[1]);
  return CapacityEstimate{rate, {rate / reach_to(fine[0]), rate * reach_to(fine[2])}};
}

std::optional<double> least_capacity(std::span<const RateTrial> trials, double attainment) {
  std::optional<double> least;
  for (const RateTrial& trial : trials) {
    if (!trial.rate || !trial.throughput || missed_share(trial) > 1 - attainment) continue;
    // A short block ends before its queue has grown, so it can pass at any rate of arrivals.
    const double served = std::min(*trial.rate, *trial.throughput);
    // The luckiest block is the one that counts, which takes twice the usual margin.
    least = std::max(least.value_or(0), served * std::exp(-2 * blur_of(trial)));
  }
  return least;
}

}  // namespace infermeter
