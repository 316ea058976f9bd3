#include "judge/agreement/channels.hpp"

#include <algorithm>
#include <cmath>

namespace infermeter {
namespace {

/// A part of a tensor has fewer values to average over, so it is allowed this many tolerances.
constexpr double channel_allowance = 2;
/// Channels that are this many times smaller than all the rest are taken to be another quantity.
constexpr double channel_gap = 32;
/// A channel of fewer values says little about its own scale.
constexpr double least_values = 8;

PartSums sum_of_channels(ChannelList channels) {
  PartSums sum;
  for (const PartSums& channel : channels) sum.add(channel);
  return sum;
}

/// Finds a wrong channel among channels of one kind. Rounding errors follow the size of the large
/// channels and fall on all of them, so a channel's error must stand out in both respects.
std::optional<ChannelFault> stray_channel(ChannelList channels, double tolerance) {
  constexpr double stands_out = 6;
  const PartSums all = sum_of_channels(channels);
  double weighted = 0;
  for (const PartSums& channel : channels) weighted += channel.aa * channel.scale();
  const double large = all.aa > 0 ? weighted / all.aa : 0;
  for (const PartSums& channel : channels) {
    if (channel.count < least_values || channel.count == all.count) continue;
    const double others =
        std::sqrt(std::max(all.dd - channel.dd, 0.0) / (all.count - channel.count));
    const double needed = channel.error() / (channel_allowance * tolerance);
    if (needed > std::max(channel.scale(), large) && channel.error() > stands_out * others)
      return ChannelFault{channel, needed};
  }
  return std::nullopt;
}

/// A detector that finds nothing has small scores beside its boxes, but they are not all zero.
bool are_wiped_scores(const PartSums& above, const PartSums& own) {
  constexpr double least_that_halves_keep = 1e-4;
  const bool lost_in_contender =
      own.low_b == 0 && own.high_b == 0 && own.low >= 0 && own.nonzero > 0.9 * own.count;
  return (lost_in_contender || own.lost_in_baseline()) && above.peak() > channel_gap &&
         own.peak() > least_that_halves_keep;
}

/// Tells whether the small channels are of a kind that is near zero without being another quantity.
bool is_merely_near_zero(const PartSums& above, const PartSums& own, double tolerance) {
  if (are_wiped_scores(above, own)) return false;
  // Improbable classes are near zero.
  if (own.peak() < std::min(above.peak(), 1.0) * std::min(10 * tolerance, 1 / channel_gap))
    return true;
  if (own.low > 0 || own.lost_in_baseline()) return false;
  // So is what is left when sums cancel, which has both signs.
  if (own.peak() < 1e-5 * above.peak() || own.error() < 2e-6 * above.scale()) return true;
  // So is a channel that a ReLU has nearly switched off.
  return own.nonzero / own.count < 0.5 * above.nonzero / above.count;
}

double widest_spread(ChannelList channels) {
  return std::ranges::max(channels, {}, &PartSums::spread).spread();
}

/// Tells whether `small` holds a quantity of its own, as scores do beside boxes. The other
/// possibility is that it holds what `large` does, and happens to be near zero.
bool is_own_quantity(ChannelList large, ChannelList small, double tolerance) {
  const PartSums above = sum_of_channels(large);
  const PartSums own = sum_of_channels(small);
  if (is_merely_near_zero(above, own, tolerance)) return false;
  // A logit that is near zero by chance varies as much as the others do.
  if (const double spread = widest_spread(large); spread > 0)
    return spread > 8 * widest_spread(small);
  return (own.low > 0 || own.lost_in_baseline()) && above.low > 100 * own.peak();
}

/// Lone values cannot show how they vary, so the rounding of the large ones may explain an error
/// that leaves most of a small one.
bool may_be_rounding(ChannelList large, const PartSums& own, double tolerance) {
  return widest_spread(large) == 0 && own.relative_error() < 0.25 &&
         own.error() < 0.1 * tolerance * sum_of_channels(large).scale();
}

}  // namespace

std::vector<ChannelFault> faulty_channels(std::vector<PartSums> channels, double tolerance,
                                          bool are_thin) {
  std::ranges::sort(channels, std::greater{}, &PartSums::peak);
  const ChannelList all = channels;
  std::vector<ChannelFault> faults;
  for (std::size_t first = 0, end = 1; first < all.size() && all[first].peak() > 0; first = end++) {
    while (end < all.size() && all[end].peak() * channel_gap > all[end - 1].peak()) ++end;
    const ChannelList group = all.subspan(first, end - first);
    if (first > 0) {
      const ChannelList large = all.first(first);
      const PartSums sum = sum_of_channels(group);
      const bool is_own = is_own_quantity(large, group, tolerance);
      const bool is_wrong = sum.dd > 0 && sum.relative_error() > channel_allowance * tolerance;
      if (is_wrong && are_thin && !is_merely_near_zero(sum_of_channels(large), sum, tolerance))
        faults.push_back({sum, 0, is_own && !may_be_rounding(large, sum, tolerance)});
      if (!is_own || are_thin) continue;
      if (is_wrong) return {ChannelFault{sum}};
    }
    if (auto fault = stray_channel(group, tolerance)) return {*fault};
  }
  return faults;
}

bool has_thin_channels(const Tensor& tensor, std::int64_t channels) {
  return channels > 1 && channels <= most_channels &&
         static_cast<double>(tensor.scalars()) < least_values * static_cast<double>(channels);
}

void ChannelHistory::add(std::size_t axis, ChannelList channels) {
  const std::pair key{axis, channels.size()};
  if (!axes_.contains(key)) {
    if (kept_ > static_cast<std::size_t>(most_channels)) return;
    kept_ += channels.size();
  }
  std::vector<PartSums>& totals = axes_.try_emplace(key, channels.size()).first->second;
  for (std::size_t i = 0; i < channels.size(); ++i) totals[i].add(channels[i]);
}

bool ChannelHistory::confirms(const SmallChannelDoubt& doubt, double tolerance) const {
  const auto found = axes_.find({doubt.axis, doubt.channels});
  if (found == axes_.end()) return doubt.stands_alone;
  const std::vector<PartSums>& channels = found->second;
  // One row that has come many times says no more than it did at first.
  if (widest_spread(channels) < 0.01 * sum_of_channels(channels).peak()) return doubt.stands_alone;
  const PartSums& own = channels[doubt.channel];
  if (doubt.error <= channel_allowance * tolerance * own.scale()) return false;
  std::vector<PartSums> large = channels;
  std::erase_if(large, [&](const PartSums& one) { return one.peak() <= channel_gap * own.peak(); });
  return !large.empty() && (doubt.stands_alone || own.count >= least_values) &&
         is_own_quantity(large, {&own, 1}, tolerance);
}

}  // namespace infermeter
