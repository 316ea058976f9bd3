#include "stats/tail.hpp"

#include <algorithm>
#include <cmath>

namespace infermeter {
namespace {

/// A group holds at most this share of the samples above it.
constexpr double group_share = 1.0 / 16;

/// The samples whose ranks lie around a percentile's.
struct TailWindow {
  double low = 0;  ///< These three are logarithms.
  double high = 0;
  double mean = 0;
  double samples = 0;
};

/// The window reaches two standard deviations of the percentile's rank to each side. One sample
/// alone would not do: where both sides are slowest on the same requests, their ranks agree, and
/// nothing would show that the sample itself is noisy.
TailWindow window_around(std::vector<TailSketch::Group> groups, double count, double share) {
  std::ranges::sort(groups, std::greater{}, &TailSketch::Group::level);
  const double beyond = count * (1 - share);
  const double reach = std::min(beyond, std::max(2 * std::sqrt(beyond * share), 0.05 * beyond));
  TailWindow window;
  double above = 0;
  for (const TailSketch::Group& group : groups) {
    const double inside =
        std::min(above + group.count, beyond + reach) - std::max(above, beyond - reach);
    above += group.count;
    if (inside <= 0) continue;
    if (window.samples == 0) window.high = group.level();
    window.low = group.level();
    window.mean += inside * group.level();
    window.samples += inside;
  }
  window.mean /= window.samples;
  return window;
}

}  // namespace

std::int64_t samples_for_a_tail(Statistic statistic) {
  return std::llround(least_tail_samples / (1 - percentile_of(statistic).value_or(0)));
}

void TailSketch::add(double value, double count) {
  if (groups_.empty() || groups_.back().count + count > group_share * count_)
    groups_.emplace_back();
  groups_.back().count += count;
  groups_.back().log_sum += count * std::log(std::max(value, 1e-12));
  count_ += count;
}

// The mean of the window is a trimmed mean, on which a sample's influence is its winsorized value
// (Tukey and McLaughlin, 1963).
void score_tails(std::span<Round> rounds, std::span<const TailSketch> sketches,
                 Statistic statistic) {
  if (rounds.empty()) return;
  std::vector<TailSketch::Group> all;
  double count = 0;
  for (std::size_t i = 0; i < rounds.size(); ++i) {
    all.insert(all.end(), sketches[i].groups().begin(), sketches[i].groups().end());
    count += static_cast<double>(rounds[i].count);
  }
  const TailWindow window = window_around(all, count, percentile_of(statistic).value_or(0));
  const auto winsorized_sum = [&](std::span<const TailSketch::Group> groups) {
    double sum = 0;
    for (const TailSketch::Group& group : groups)
      sum += group.count * (std::clamp(group.level(), window.low, window.high) - window.low);
    return sum;
  };
  const double usual = winsorized_sum(all) / count;
  for (std::size_t i = 0; i < rounds.size(); ++i) {
    const double own = winsorized_sum(sketches[i].groups()) / static_cast<double>(rounds[i].count);
    rounds[i].tail = window.mean + ((own - usual) * count / window.samples);
  }
}

}  // namespace infermeter
