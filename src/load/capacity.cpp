#include "load/capacity.hpp"

#include <algorithm>
#include <cmath>

#include "stats/capacity.hpp"

namespace infermeter::load {
namespace {

/// So many blocks of single requests are sent at most.
constexpr std::int64_t most_idle_trials = 6;
/// At this rate times the latency, nearly every request has the server to itself.
constexpr double lightest_load = 0.02;

struct IdleMisses {
  std::int64_t trials = 0;
  double requests = 0;
  double misses = 0;
  Seconds latency{};

  explicit IdleMisses(std::span<const RateTrial> all) {
    for (const RateTrial& trial : all) {
      if (trial.rate) continue;
      ++trials;
      requests += static_cast<double>(trial.requests);
      misses += static_cast<double>(trial.misses);
      latency = trial.latency.value_or(latency);
    }
  }
  [[nodiscard]] double excess(double attainment) const {
    return misses - ((1 - attainment) * requests);
  }
  /// The excess is beyond three standard deviations, and more than a few requests.
  [[nodiscard]] bool are_too_many(double attainment) const {
    return excess(attainment) > 2 + (3 * std::sqrt(requests * attainment * (1 - attainment)));
  }
};

}  // namespace

bool needs_idle_trial(std::span<const RateTrial> trials, double attainment) {
  const IdleMisses idle(trials);
  return idle.trials == 0 || (idle.excess(attainment) > 0 && idle.trials < most_idle_trials &&
                              idle.trials == std::ssize(trials));
}

Capacity capacity_of(std::span<const RateTrial> trials, double attainment) {
  Capacity capacity{.rate = least_capacity(trials, attainment),
                    .limited_by = Ceiling::time,
                    .trials = {trials.begin(), trials.end()}};
  const IdleMisses idle(trials);
  std::int64_t client_misses = 0;
  bool missed_at_the_lightest = false;
  for (const RateTrial& trial : trials) {
    if (!trial.rate) continue;
    const bool met = missed_share(trial) <= 1 - attainment;
    client_misses += !met && trial.client_busy ? 1 : 0;
    missed_at_the_lightest =
        missed_at_the_lightest || (!met && *trial.rate * idle.latency.count() < lightest_load);
  }
  const auto estimate = estimate_capacity(trials, attainment);
  const auto missed = std::ranges::count_if(
      trials, [&](const RateTrial& one) { return one.rate && missed_share(one) > 1 - attainment; });
  if (idle.are_too_many(attainment) || (missed_at_the_lightest && !capacity.rate)) {
    capacity.limited_by = Ceiling::none_meets;
    capacity.rate.reset();
  } else if (client_misses >= 2 && 2 * client_misses > missed) {
    capacity.limited_by = Ceiling::client;
  } else if (estimate) {
    capacity = {estimate->rate, estimate->ci95, Ceiling::server, std::move(capacity.trials)};
  }
  return capacity;
}

}  // namespace infermeter::load
