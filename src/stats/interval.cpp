#include "stats/interval.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "stats/distribution.hpp"
#include "stats/lower_bounds.hpp"
#include "stats/student.hpp"

// Every estimate is written as the mean of one "score" a round (its influence values, in the sense
// of Hampel, 1974), so that a single interval serves medians, means, ratios and repeats.
namespace infermeter {
namespace {

/// Each repeat has its scores in order of time.
using Scores = std::map<std::int64_t, std::vector<double>>;

constexpr double trimmed_share = 0.2;
constexpr std::size_t batch_count = 10;
constexpr std::size_t repeats_to_trim = 10;

double log_of(double time) { return std::log(std::max(time, 1e-12)); }

/// Turns values into scores whose mean is their trimmed mean and whose variance is the winsorized
/// one (Tukey and McLaughlin, 1963). A burst of noise then spoils a round, not the estimate.
/// Returns how many values it set aside.
std::size_t trim(std::vector<double>& values) {
  const auto cut = static_cast<std::size_t>(trimmed_share * static_cast<double>(values.size()));
  if (cut == 0) return 0;
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const auto kept = std::span(sorted).subspan(cut, sorted.size() - (2 * cut));
  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const double centre = mean_of(kept);
  const double winsorized = mean_of(values);
  const double scale =
      static_cast<double>(values.size() - 1) / static_cast<double>(kept.size() - 1);
  for (double& value : values) value = centre + ((value - winsorized) * scale);
  return 2 * cut;
}

double squares_about_mean(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares;
}

/// `trimmed` values, of those that `trim` has rewritten, no longer count as degrees of freedom.
double t_half_width(std::span<const double> values, double confidence, std::size_t trimmed = 0) {
  const auto n = static_cast<double>(values.size());
  return student_quantile((1 + confidence) / 2, n - 1 - static_cast<double>(trimmed)) *
         std::sqrt(squares_about_mean(values) / (n - 1) / n);
}

/// Neighbouring rounds share slow noise; the means of long batches hardly do (Schmeiser, 1982).
std::vector<double> batch_means(std::span<const double> values) {
  std::vector<double> means;
  for (std::size_t i = 0; i < batch_count; ++i) {
    const std::size_t first = i * values.size() / batch_count;
    const std::size_t end = (i + 1) * values.size() / batch_count;
    means.push_back(mean_of(values.subspan(first, end - first)));
  }
  return means;
}

/// Takes the widest of three views: rounds as independent, batches of rounds, and whole repeats,
/// which alone see what differs between processes (Kalibera and Jones, 2013).
Estimate from_scores(Scores scores, Statistic statistic, double confidence) {
  std::vector<double> all;
  std::vector<double> repeat_means;
  double squares_within = 0;
  for (auto& [repeat, values] : scores) {
    if (statistic == Statistic::median) trim(values);
    all.insert(all.end(), values.begin(), values.end());
    repeat_means.push_back(mean_of(values));
    squares_within += squares_about_mean(values);
  }
  Estimate estimate{0, std::nullopt, std::ssize(all), std::ssize(repeat_means)};
  if (all.empty()) return estimate;
  // Now and then a whole process is slow, as when its threads start out on one core.
  const bool robust = statistic == Statistic::median && repeat_means.size() >= repeats_to_trim;
  const std::size_t trimmed = robust ? trim(repeat_means) : 0;
  estimate.value = mean_of(repeat_means);
  if (all.size() < 2) return estimate;
  const auto per_degree = [](double squares, std::int64_t degrees) {
    return degrees > 0 ? squares / static_cast<double>(degrees) : 0;
  };
  estimate.round_variance = per_degree(squares_within, estimate.rounds - estimate.repeats);
  estimate.repeat_variance = per_degree(squares_about_mean(repeat_means), estimate.repeats - 1);
  double half_width = t_half_width(all, confidence);
  if (robust) {
    half_width = t_half_width(repeat_means, confidence, trimmed);
  } else if (repeat_means.size() > 1) {
    half_width = std::max(half_width, t_half_width(repeat_means, confidence));
  } else if (all.size() >= 2 * batch_count) {
    half_width = std::max(half_width, t_half_width(batch_means(all), confidence));
  }
  estimate.half_width = half_width;
  return estimate;
}

/// For means, the logarithm is linearised about the overall mean. Averaging the logarithms of
/// short rounds would give a geometric mean, which discounts the rare slow calls that means are
/// for.
std::vector<double> level_scores(std::span<const Round> rounds, Statistic statistic) {
  double total{};
  double count = 0;
  for (const Round& round : rounds) {
    total += (percentile_of(statistic) ? round.tail.value_or(0) : round.mean) * round.weight();
    count += round.weight();
  }
  std::vector<double> scores;
  for (const Round& round : rounds) {
    const double mean = total / count;
    const double weight = round.weight() * static_cast<double>(rounds.size()) / count;
    if (percentile_of(statistic)) {
      scores.push_back(mean + (weight * (round.tail.value_or(0) - mean)));
      continue;
    }
    if (statistic == Statistic::median || total <= 0) {
      scores.push_back(log_of(round.median));
      continue;
    }
    scores.push_back(log_of(mean) + (weight * ((round.mean / mean) - 1)));
  }
  return scores;
}

/// Means take every round: they are there to count slow calls, which a contender may cause itself.
std::vector<Round> rounds_that_count(std::span<const Round> all, Statistic statistic) {
  if (statistic == Statistic::mean) return {all.begin(), all.end()};
  std::vector<Round> rounds;
  std::ranges::copy_if(all, std::back_inserter(rounds),
                       [](auto& one) { return !one.disturbed.value_or(false); });
  return rounds;
}

/// Takes the interval away if `rounds` hold too few samples for a percentile.
Estimate mind_the_tail(Estimate estimate, std::span<const Round> rounds, Statistic statistic) {
  if (!percentile_of(statistic)) return estimate;
  std::int64_t samples = 0;
  for (const Round& round : rounds) samples += round.count;
  estimate.thin_tail = estimate.thin_tail || samples < samples_for_a_tail(statistic);
  if (estimate.thin_tail) estimate.half_width.reset();
  return estimate;
}

Estimate estimate_paired(std::span<const Round> baseline, std::span<const Round> contender,
                         Statistic statistic, double confidence) {
  const auto shared = [](std::span<const Round> rounds, std::span<const Round> others) {
    std::vector<Round> result;
    std::ranges::set_intersection(rounds, others, std::back_inserter(result), {}, &Round::index,
                                  &Round::index);
    return result;
  };
  const std::vector<Round> theirs = rounds_that_count(baseline, statistic);
  const std::vector<Round> own = rounds_that_count(contender, statistic);
  const std::vector<Round> rounds = shared(theirs, own);
  const std::vector<double> above = level_scores(rounds, statistic);
  const std::vector<Round> own_rounds = shared(own, theirs);
  const std::vector<double> below = level_scores(own_rounds, statistic);
  Scores scores;
  for (std::size_t i = 0; i < rounds.size(); ++i) {
    scores[rounds[i].repeat].push_back(above[i] - below[i]);
  }
  const Estimate estimate = from_scores(std::move(scores), statistic, confidence);
  return mind_the_tail(mind_the_tail(estimate, rounds, statistic), own_rounds, statistic);
}

}  // namespace

Estimate estimate_level(std::span<const Round> all, Statistic statistic, double confidence) {
  const std::vector<Round> rounds = rounds_that_count(all, statistic);
  const std::vector<double> values = level_scores(rounds, statistic);
  Scores scores;
  for (std::size_t i = 0; i < rounds.size(); ++i) scores[rounds[i].repeat].push_back(values[i]);
  return mind_the_tail(from_scores(std::move(scores), statistic, confidence), rounds, statistic);
}

void set_interval(Metric& metric, Statistic statistic) {
  metric.ci95.reset();
  if (is_lower_bound(metric, name_of(statistic))) return;
  if (const auto half_width = estimate_level(metric.rounds, statistic).half_width) {
    const double centre = metric.figure(statistic);
    metric.ci95 = {centre * std::exp(-*half_width), centre * std::exp(*half_width)};
  }
}

Estimate estimate_speedup(std::span<const Round> baseline, std::span<const Round> contender,
                          Statistic statistic, bool paired, double confidence) {
  if (paired) return estimate_paired(baseline, contender, statistic, confidence);
  const Estimate a = estimate_level(baseline, statistic, confidence);
  const Estimate b = estimate_level(contender, statistic, confidence);
  Estimate estimate{a.value - b.value,
                    std::nullopt,
                    std::min(a.rounds, b.rounds),
                    std::min(a.repeats, b.repeats),
                    a.round_variance + b.round_variance,
                    a.repeat_variance + b.repeat_variance,
                    a.thin_tail || b.thin_tail};
  // Adding half-widths in quadrature is conservative for unequal variances (Banerjee, 1961).
  if (a.half_width && b.half_width) estimate.half_width = std::hypot(*a.half_width, *b.half_width);
  return estimate;
}

}  // namespace infermeter
