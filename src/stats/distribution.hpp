#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/result.hpp"
#include "stats/tail.hpp"

namespace infermeter {

/// Returns the `q` quantile, interpolated as NumPy does (Hyndman and Fan's type 7).
[[nodiscard]] double quantile(std::span<const double> sorted, double q);
[[nodiscard]] double median_of(std::vector<double> values);
[[nodiscard]] double mean_of(std::span<const double> values);
[[nodiscard]] Spread spread_of(std::vector<double> values);

/// Holds samples in bounded memory. Count, mean, deviation and extremes are always exact.
/// Percentiles are exact up to `limits::raw_samples` and within 0.05% beyond.
class Distribution {
 public:
  void add(double value);
  [[nodiscard]] std::int64_t count() const { return count_; }
  void clear();
  // These need at least one sample.
  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double median() const;
  [[nodiscard]] Metric summarize() const;
  [[nodiscard]] TailSketch sketch() const;

 private:
  void count_in_bin(double value);
  [[nodiscard]] double binned_quantile(double q) const;

  std::int64_t count_ = 0;
  double mean_ = 0;
  double squares_ = 0;  // They are taken about the mean (Welford, 1962).
  double min_ = 0;
  double max_ = 0;
  std::vector<double> raw_;
  std::int64_t first_bin_ = 0;
  std::vector<std::int64_t> bins_;
};

/// Holds the samples of one metric of one contender, and the rounds that they came in.
class Series {
 public:
  /// A series that is to be judged on a percentile must know that from the start.
  explicit Series(Statistic statistic = Statistic::median)
      : keeps_tails_(percentile_of(statistic).has_value()) {}

  /// A round ends when a sample comes with another `index`, which must be a higher one.
  void add(std::int64_t index, std::int64_t repeat, double sample);
  void add_round(std::int64_t index, std::int64_t repeat, std::span<const double> samples);
  /// Marks the latest round, if it has this index.
  void mark_disturbed(std::int64_t index);
  [[nodiscard]] const std::vector<Round>& rounds() const;
  /// Returns the rounds, with their `tail` if `statistic` is a percentile.
  [[nodiscard]] std::vector<Round> scored_rounds(Statistic statistic) const;
  [[nodiscard]] Metric summarize(Statistic statistic) const;

 private:
  void close_round() const;

  Distribution samples_;
  Distribution open_round_;
  mutable std::vector<Round> rounds_;  // The last is brought up to date when it is asked for.
  bool keeps_tails_;
  mutable std::vector<TailSketch> tails_;
};

}  // namespace infermeter
