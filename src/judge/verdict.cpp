#include "judge/verdict.hpp"

#include <algorithm>
#include <cmath>

namespace infermeter {
namespace {

/// Says what keeps an interval too wide for a verdict.
Doubt doubt_of(const Estimate& estimate, double threshold) {
  if (estimate.half_width < threshold / 3) return Doubt::near_threshold;
  return estimate.repeat_variance > 2 * estimate.variance_from_rounds() ? Doubt::processes_differ
                                                                        : Doubt::noisy_rounds;
}

/// Returns the measuring time that would give a verdict, if the estimate stays put.
std::optional<Seconds> time_to_settle(const Estimate& estimate, double half_width, double threshold,
                                      Seconds spent) {
  const double size = std::abs(estimate.value);
  const double needed = size > threshold ? size : threshold - size;
  if (needed <= 0 || spent <= Seconds{}) return std::nullopt;
  const double for_width = std::pow(half_width / needed, 2);
  const double for_rounds =
      static_cast<double>(least_rounds) / static_cast<double>(estimate.rounds);
  constexpr double margin = 1.5;
  return spent * margin * std::max(for_width, for_rounds);
}

}  // namespace

Verdict verdict_of(double value, double half_width, double threshold) {
  const double size = std::abs(value);
  if (size > half_width && size > threshold) return value > 0 ? Verdict::faster : Verdict::slower;
  return size + half_width <= threshold ? Verdict::same : Verdict::inconclusive;
}

std::optional<Comparison> judge(std::span<const Round> baseline, std::span<const Round> contender,
                                const Judging& judging, const Evidence& evidence) {
  const bool paired = evidence.paired;
  const Estimate estimate =
      estimate_speedup(baseline, contender, judging.statistic, paired, evidence.confidence);
  if (estimate.rounds == 0) return std::nullopt;
  Comparison comparison;
  comparison.statistic = judging.statistic;
  comparison.paired = paired;
  comparison.threshold = judging.threshold;
  comparison.rounds = estimate.rounds;
  comparison.repeats = estimate.repeats;
  comparison.speedup = std::exp(estimate.value);
  comparison.verdict = Verdict::inconclusive;
  if (!estimate.half_width || estimate.rounds < evidence.rounds_needed)
    comparison.doubt = Doubt::few_rounds;
  if (estimate.thin_tail) comparison.doubt = Doubt::thin_tail;
  if (!estimate.half_width) return comparison;

  const double half_width = *estimate.half_width;
  const double threshold = std::log1p(judging.threshold);
  comparison.ci95 = {std::exp(estimate.value - half_width), std::exp(estimate.value + half_width)};
  if (!comparison.doubt) comparison.verdict = verdict_of(estimate.value, half_width, threshold);
  if (comparison.verdict == Verdict::inconclusive) {
    if (!comparison.doubt) comparison.doubt = doubt_of(estimate, threshold);
    comparison.time_to_settle = time_to_settle(estimate, half_width, threshold, evidence.spent);
  }

  if (judging.statistic == Statistic::median) {
    const Estimate means = estimate_speedup(baseline, contender, Statistic::mean, paired);
    const double gap = std::abs(means.value - estimate.value);
    // Against a large speed-up, a gap of a percent or two is the same story.
    const double allowed = std::max(threshold, 0.25 * std::abs(estimate.value));
    const bool same = comparison.verdict == Verdict::same;
    const bool reversed =
        comparison.verdict != Verdict::inconclusive && means.value * estimate.value < 0;
    if (gap > allowed + means.half_width.value_or(0) ||
        ((same || reversed) && gap > glaring_gap + threshold)) {
      comparison.mean_speedup = std::exp(means.value);
      if (same) {
        comparison.verdict = Verdict::inconclusive;
        comparison.doubt = Doubt::means_disagree;
      }
    }
  }
  return comparison;
}

}  // namespace infermeter
