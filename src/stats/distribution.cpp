#include "stats/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/limits.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

constexpr double bin_ratio = 1.001;
constexpr double smallest_binned = 1e-9;

}  // namespace

double quantile(std::span<const double> sorted, double q) {
  const double position = q * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], position - static_cast<double>(below));
}

double median_of(std::vector<double> values) { return spread_of(std::move(values)).median; }

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Spread spread_of(std::vector<double> values) {
  std::ranges::sort(values);
  return {values.front(), quantile(values, 0.5), values.back()};
}

void Distribution::add(double value) {
  min_ = count_ == 0 ? value : std::min(min_, value);
  max_ = count_ == 0 ? value : std::max(max_, value);
  ++count_;
  const double step = value - mean_;
  mean_ += step / static_cast<double>(count_);
  squares_ += step * (value - mean_);
  if (raw_.size() < limits::raw_samples) {
    raw_.push_back(value);
    return;
  }
  if (bins_.empty()) {
    for (const double earlier : raw_) count_in_bin(earlier);
  }
  count_in_bin(value);
}

void Distribution::count_in_bin(double value) {
  const auto bin = static_cast<std::int64_t>(
      std::floor(std::log(std::max(value, smallest_binned)) / std::log(bin_ratio)));
  if (bins_.empty()) first_bin_ = bin;
  if (bin < first_bin_) {
    bins_.insert(bins_.begin(), static_cast<std::size_t>(first_bin_ - bin), 0);
    first_bin_ = bin;
  }
  const auto index = static_cast<std::size_t>(bin - first_bin_);
  if (index >= bins_.size()) bins_.resize(index + 1);
  ++bins_[index];
}

double Distribution::binned_quantile(double q) const {
  const auto at_rank = [&](double rank) {
    std::size_t index = 0;
    for (auto seen = bins_[0]; static_cast<double>(seen) <= rank;) seen += bins_[++index];
    const double centre = static_cast<double>(first_bin_) + static_cast<double>(index) + 0.5;
    return std::clamp(std::pow(bin_ratio, centre), min_, max_);
  };
  const double position = q * static_cast<double>(count_ - 1);
  const double below = std::floor(position);
  return std::lerp(at_rank(below), at_rank(std::ceil(position)), position - below);
}

void Distribution::clear() {
  count_ = 0;
  mean_ = squares_ = 0;
  raw_.clear();
  bins_.clear();
}

double Distribution::median() const {
  return bins_.empty() ? median_of(raw_) : binned_quantile(0.5);
}

Metric Distribution::summarize() const {
  std::vector<double> sorted = raw_;
  std::ranges::sort(sorted);
  const auto at = [&](double q) {
    return bins_.empty() ? quantile(sorted, q) : binned_quantile(q);
  };
  Metric metric{.count = count_, .mean = mean_, .median = at(0.5), .min = min_, .max = max_};
  if (count_ > 1) metric.std = std::sqrt(squares_ / static_cast<double>(count_ - 1));
  metric.p90 = at(0.9);
  metric.p95 = at(0.95);
  metric.p99 = at(0.99);
  metric.samples = raw_;
  if (!bins_.empty()) {
    Histogram& histogram = metric.histogram.emplace();
    histogram.ratio = bin_ratio;
    for (std::size_t i = 0; i < bins_.size(); ++i) {
      if (bins_[i] == 0) continue;
      histogram.bins.push_back(first_bin_ + static_cast<std::int64_t>(i));
      histogram.counts.push_back(bins_[i]);
    }
  }
  return metric;
}

TailSketch Distribution::sketch() const {
  TailSketch sketch;
  for (std::size_t i = bins_.size(); i-- > 0;) {
    const double centre = static_cast<double>(first_bin_) + static_cast<double>(i) + 0.5;
    if (bins_[i] > 0) sketch.add(std::pow(bin_ratio, centre), static_cast<double>(bins_[i]));
  }
  if (!bins_.empty()) return sketch;
  std::vector<double> sorted = raw_;
  std::ranges::sort(sorted, std::greater{});
  for (const double sample : sorted) sketch.add(sample, 1);
  return sketch;
}

void Series::add(std::int64_t index, std::int64_t repeat, double sample) {
  if (rounds_.empty() || rounds_.back().index != index) {
    close_round();
    open_round_.clear();
    rounds_.push_back({index, repeat, 0, {}, {}});
  }
  samples_.add(sample);
  open_round_.add(sample);
}

void Series::add_round(std::int64_t index, std::int64_t repeat, std::span<const double> samples) {
  for (const double sample : samples) add(index, repeat, sample);
}

void Series::mark_disturbed(std::int64_t index) {
  if (!rounds_.empty() && rounds_.back().index == index) rounds_.back().disturbed = true;
}

void Series::close_round() const {
  if (rounds_.empty() || rounds_.back().count == open_round_.count()) return;
  rounds_.back().count = open_round_.count();
  rounds_.back().median = open_round_.median();
  rounds_.back().mean = open_round_.mean();
  if (!keeps_tails_) return;
  tails_.resize(rounds_.size());
  tails_.back() = open_round_.sketch();
}

const std::vector<Round>& Series::rounds() const {
  close_round();
  return rounds_;
}

std::vector<Round> Series::scored_rounds(Statistic statistic) const {
  std::vector<Round> scored = rounds();
  if (keeps_tails_) score_tails(scored, tails_, statistic);
  return scored;
}

Metric Series::summarize(Statistic statistic) const {
  Metric metric = samples_.summarize();
  metric.rounds = scored_rounds(statistic);
  set_interval(metric, statistic);
  return metric;
}

}  // namespace infermeter
