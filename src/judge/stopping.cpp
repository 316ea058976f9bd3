#include "judge/stopping.hpp"

#include <cmath>

#include "judge/slowdown.hpp"
#include "judge/verdict.hpp"

namespace infermeter {
namespace {

/// A difference is known well enough to a fifth of its size, and a large one to 10%.
constexpr double share_of_a_difference = 0.2;
constexpr double widest_plain_interval = 0.095;
/// Fewer repeats than this may all miss a kind of process that would change a close verdict.
constexpr std::int64_t repeats_for_a_close_verdict = 8;
constexpr std::int64_t repeats_for_a_large_difference = 4;
constexpr double large_difference = 0.15;

}  // namespace

Estimate widest_interval(const LatencyRounds& rounds, Statistic statistic, bool paired) {
  if (rounds.size() == 1) return estimate_level(rounds[0], statistic);
  Estimate widest;
  for (std::size_t i = 1; i < rounds.size(); ++i) {
    const Estimate estimate = estimate_speedup(rounds[0], rounds[i], statistic, paired);
    if (!estimate.half_width) return estimate;
    widest.half_width = std::max(widest.half_width, estimate.half_width);
    widest.rounds = i == 1 ? estimate.rounds : std::min(widest.rounds, estimate.rounds);
  }
  return widest;
}

bool has_gate(const LatencyRounds& rounds, const Judging& judging) {
  return judging.gates.slowdown && rounds.size() > 1;
}

std::optional<bool> gate_is_decided(const LatencyRounds& rounds, const Judging& judging,
                                    bool paired, double risk_share) {
  if (!has_gate(rounds, judging)) return std::nullopt;
  return std::all_of(rounds.begin() + 1, rounds.end(), [&](std::span<const Round> contender) {
    return test_slowdown(rounds[0], contender, *judging.gates.slowdown, judging, paired, risk_share)
               .outcome != Outcome::undecided;
  });
}

bool may_stop(std::optional<double> half_width, std::optional<double> ci_width,
              std::optional<bool> decided) {
  if (!ci_width) return decided.value_or(false);
  return decided.value_or(true) && half_width && *half_width <= std::log1p(*ci_width);
}

double half_width_wanted(double value, double ci_width) {
  return std::max(2 * std::log1p(ci_width),
                  std::min(share_of_a_difference * std::abs(value), widest_plain_interval));
}

bool is_plain(const Estimate& estimate, const Judging& judging, double ci_width) {
  const double threshold = std::log1p(judging.threshold);
  const bool large = std::abs(estimate.value) > std::max(large_difference, 2 * threshold);
  if (!estimate.half_width || estimate.rounds < least_rounds ||
      estimate.repeats < (large ? repeats_for_a_large_difference : repeats_for_a_close_verdict))
    return false;
  switch (verdict_of(estimate.value, *estimate.half_width, threshold)) {
    case Verdict::same:
      return true;
    case Verdict::inconclusive:
      // The difference then lies so near the threshold that no verdict is to be had.
      return *estimate.half_width <= std::min(threshold, std::log1p(ci_width) * 2) / 5;
    default:
      return *estimate.half_width <= half_width_wanted(estimate.value, ci_width);
  }
}

}  // namespace infermeter
