#include "stats/pooling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/metrics.hpp"
#include "stats/distribution.hpp"
#include "stats/lower_bounds.hpp"

namespace infermeter {
namespace {

struct Weighted {
  double value;
  double weight;
};

/// Adds a run's samples with weights that sum to 1, or says that it has not kept them all.
bool add_samples(const Metric& run, std::vector<Weighted>& all) {
  const auto count = static_cast<double>(run.count);
  if (std::ssize(run.samples) == run.count) {
    for (const double sample : run.samples) all.push_back({sample, 1 / count});
    return true;
  }
  if (!run.histogram) return false;
  const auto& [ratio, bins, counts] = *run.histogram;
  if (ratio <= 1 || bins.size() != counts.size()) return false;
  double binned = 0;
  for (std::size_t i = 0; i < bins.size(); ++i) {
    const double centre = std::pow(ratio, static_cast<double>(bins[i]) + 0.5);
    const auto members = static_cast<double>(std::max<std::int64_t>(counts[i], 0));
    all.push_back({std::min(std::max(centre, run.min), run.max), members / count});
    binned += members;
  }
  return binned == count;
}

/// Returns the value at which the weights reach `target`, or the midpoint of two at an exact hit.
double weighted_quantile(std::span<const Weighted> sorted, double target) {
  constexpr double rounding = 1e-9;
  double reached = 0;
  for (std::size_t i = 0; i + 1 < sorted.size(); ++i) {
    reached += sorted[i].weight;
    if (reached > target + rounding) return sorted[i].value;
    if (reached > target - rounding) return std::midpoint(sorted[i].value, sorted[i + 1].value);
  }
  return sorted.back().value;
}

}  // namespace

Averages averages_of(const Metric& metric) {
  return {metric.count, metric.mean, metric.std, metric.min, metric.max, {metric.mean}};
}

Averages pool_averages(std::span<const Averages> runs) {
  if (runs.size() == 1) return runs[0];
  Averages pooled{0, {}, std::nullopt, runs[0].min, runs[0].max, {}};
  for (const Averages& run : runs) {
    pooled.count += run.count;
    pooled.mean += run.mean / static_cast<double>(runs.size());
    pooled.min = std::min(pooled.min, run.min);
    pooled.max = std::max(pooled.max, run.max);
    pooled.means.push_back(run.mean);
  }
  double variance = 0;  // It sums what lies within the runs and between them.
  for (const Averages& run : runs) {
    if (!run.std) return pooled;
    variance += std::pow(*run.std, 2) + std::pow(run.mean - pooled.mean, 2);
  }
  pooled.std = std::sqrt(variance / static_cast<double>(runs.size()));
  return pooled;
}

Metric pool_metrics(std::span<const Metric* const> runs) {
  std::vector<Round> rounds;
  std::vector<Averages> averages;
  std::vector<Weighted> samples;
  bool whole = true;
  for (const Metric* run : runs) {
    rounds.push_back({std::ssize(rounds), std::ssize(rounds), 1, run->median, run->mean});
    averages.push_back(averages_of(*run));
    whole = whole && add_samples(*run, samples);
  }
  const Averages totals = pool_averages(averages);
  Metric pooled{totals.count, totals.mean, 0, totals.std, totals.min, totals.max};
  pooled.rounds = std::move(rounds);

  std::ranges::sort(samples, {}, &Weighted::value);
  for (const auto& [figure, share] : {std::pair{&Metric::median, 0.5},
                                      {&Metric::p90, 0.9},
                                      {&Metric::p95, 0.95},
                                      {&Metric::p99, 0.99}}) {
    std::vector<double> own;
    for (const Metric* run : runs) own.push_back(run->*figure);
    pooled.*figure = whole ? weighted_quantile(samples, share * static_cast<double>(runs.size()))
                           : median_of(own);
  }
  for (const Metric* run : runs) {
    for (const std::string& figure : run->lower_bounds.value_or(std::vector<std::string>{})) {
      if (!pooled.lower_bounds) pooled.lower_bounds.emplace();
      if (!is_lower_bound(pooled, figure)) pooled.lower_bounds->push_back(figure);
    }
  }
  return pooled;
}

std::vector<Round> rounds_of(const ContenderResult& row, const std::string& name) {
  if (name == "latency" && row.averages) {
    std::vector<Round> rounds;
    for (const double mean : row.averages->means)
      rounds.push_back({std::ssize(rounds), std::ssize(rounds), 1, mean, mean});
    return rounds;
  }
  const Metric* metric = row.metric(name);
  // A time of zero, such as the kernel time of an allocation, has no ratio.
  const auto is_zero = [](const Round& round) { return std::min(round.median, round.mean) <= 0; };
  if (metric == nullptr) return {};
  // A rate is judged over all its time, so a round in which nothing happened does no harm.
  const bool has_ratio = metric_info(name).is_rate()
                             ? metric->mean > 0
                             : std::ranges::none_of(metric->rounds, is_zero);
  return has_ratio ? metric->rounds : std::vector<Round>{};
}

}  // namespace infermeter
