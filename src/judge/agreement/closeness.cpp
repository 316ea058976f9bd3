#include "judge/agreement/closeness.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "judge/agreement/pairing.hpp"

namespace infermeter {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
/// One wrong element hardly moves the L2 error of a large tensor, so it has a bound of its own:
/// this many tolerances of the largest value.
constexpr double element_allowance = 10;
/// A part of a tensor has fewer values to average over, so it is allowed this many tolerances.
constexpr double channel_allowance = 2;
/// Channels that are this many times smaller than all the rest are taken to be another quantity.
constexpr double channel_gap = 32;
/// A channel of fewer values says little about its own scale.
constexpr double least_values = 8;
/// A longer axis is not taken apart, which bounds the memory.
constexpr std::int64_t most_channels = 65'536;
/// Values are read in runs of at most this many.
constexpr std::size_t run_length = 4096;

/// Reads scalars from `first` on. The usual type takes a shorter way than `Tensor::get`.
void read_scalars(const Tensor& tensor, std::size_t first, std::span<double> values) {
  if (tensor.info.dtype != DType::fp32) {
    for (double& value : values) value = tensor.get(first++);
    return;
  }
  const std::byte* source = tensor.data.data() + (first * sizeof(float));
  for (double& value : values) {
    float narrow = 0;
    std::memcpy(&narrow, source, sizeof narrow);
    source += sizeof narrow;
    value = narrow;
  }
}

}  // namespace

/// These sum up the finite values of a part of a tensor: `a` of the baseline, `b` of the contender
/// and `d` of their difference.
struct PartSums {
  double count = 0;
  double nonzero = 0;
  double aa = 0;
  double dd = 0;
  double low = unbounded;
  double high = -unbounded;
  double low_b = unbounded;
  double high_b = -unbounded;
  double max_abs = 0;
  std::size_t worst = 0;

  void add(double a, double b, std::size_t index) {
    const double d = std::abs(a - b);
    add({1, a != 0 ? 1.0 : 0.0, a * a, d * d, a, a, b, b, d, index});
  }
  void add(const PartSums& other) {
    count += other.count;
    nonzero += other.nonzero;
    aa += other.aa;
    dd += other.dd;
    low = other.low < low ? other.low : low;
    high = other.high > high ? other.high : high;
    low_b = other.low_b < low_b ? other.low_b : low_b;
    high_b = other.high_b > high_b ? other.high_b : high_b;
    if (other.max_abs > max_abs) {
      max_abs = other.max_abs;
      worst = other.worst;
    }
  }

  /// It is the baseline that has lost these scores, so only the contender shows their scale.
  [[nodiscard]] bool lost_in_baseline() const { return nonzero == 0 && low_b > 0; }
  [[nodiscard]] double peak() const {
    return count == 0 ? 0 : lost_in_baseline() ? high_b : std::max(-low, high);
  }
  [[nodiscard]] double spread() const {
    return count == 0 ? 0 : lost_in_baseline() ? high_b - low_b : high - low;
  }
  [[nodiscard]] double scale() const { return count > 0 ? std::sqrt(aa / count) : 0; }
  [[nodiscard]] double error() const { return count > 0 ? std::sqrt(dd / count) : 0; }
  [[nodiscard]] double relative_error() const { return std::sqrt(dd / (aa > 0 ? aa : dd)); }
};

namespace {

struct TensorSums {
  PartSums whole;
  double bb = 0;
  double ab = 0;
  std::size_t shared_nans = 0;
  std::optional<std::size_t> first_unmatched;  ///< This value is finite on one side at most.
  std::vector<std::vector<PartSums>> axes;     ///< An axis that is not taken apart has none.
};

/// Goes once through the values, in runs along the last axis that is longer than 1.
TensorSums sum_up(const Tensor& a, const Tensor& b, bool by_channel) {
  Shape shape = by_channel ? a.info.shape : Shape{};
  while (!shape.empty() && shape.back() == 1) shape.pop_back();
  TensorSums sums;
  for (const std::int64_t size : shape)
    sums.axes.emplace_back(size > 1 && size <= most_channels ? static_cast<std::size_t>(size) : 0);
  const std::size_t total = a.scalars();
  const std::size_t line = shape.empty() ? total : static_cast<std::size_t>(shape.back());
  PartSums* columns = shape.empty() || sums.axes.back().empty() ? nullptr : sums.axes.back().data();
  std::vector<double> xs(std::min(line, run_length));
  std::vector<double> ys(xs.size());
  for (std::size_t first = 0, length = 0; first < total; first += length) {
    const std::size_t column = first % line;
    length = std::min(xs.size(), line - column);
    read_scalars(a, first, {xs.data(), length});
    read_scalars(b, first, {ys.data(), length});
    PartSums run;
    for (std::size_t i = 0; i < length; ++i) {
      const double x = xs[i];
      const double y = ys[i];
      if (std::isfinite(x) && std::isfinite(y)) {
        run.add(x, y, first + i);
        sums.bb += y * y;
        sums.ab += x * y;
        if (columns != nullptr) columns[column + i].add(x, y, first + i);
      } else if (std::isnan(x) && std::isnan(y)) {
        ++sums.shared_nans;
      } else if (x != y && !sums.first_unmatched) {  // Masked logits are infinite on purpose.
        sums.first_unmatched = first + i;
      }
    }
    sums.whole.add(run);
    for (std::size_t axis = shape.size(), rest = first / line; axis-- > 1;) {
      const auto size = static_cast<std::size_t>(shape[axis - 1]);
      if (!sums.axes[axis - 1].empty()) sums.axes[axis - 1][rest % size].add(run);
      rest /= size;
    }
  }
  return sums;
}

/// Equal bytes are the usual case, and need few of the sums.
Closeness closeness_to_itself(const Tensor& tensor) {
  Closeness found;
  double squares = 0;
  std::vector<double> values(std::min(tensor.scalars(), run_length));
  for (std::size_t first = 0, total = tensor.scalars(); first < total; first += values.size()) {
    values.resize(std::min(values.size(), total - first));
    read_scalars(tensor, first, values);
    for (const double value : values) {
      if (std::isfinite(value)) {
        squares += value * value;
        ++found.finite_values;
      } else if (std::isnan(value)) {
        ++found.shared_nans;
      }
    }
  }
  if (squares > 0) found.scale = std::sqrt(squares / static_cast<double>(found.finite_values));
  return found;
}

struct ChannelFault {
  PartSums part;
  double scale_needed = unbounded;  ///< It is zero for a doubt.
  bool stands_alone = true;
};

using ChannelList = std::span<const PartSums>;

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

/// Splits the channels into groups wherever their sizes leave a gap, and judges each group. With
/// `are_thin`, a small group that is wrong is only in doubt.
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

Shape index_of_scalar(const Tensor& tensor, std::size_t scalar) {
  auto rest = static_cast<std::int64_t>(scalar / scalars_of(tensor.info.dtype));
  Shape index = tensor.info.shape;
  for (std::size_t axis = index.size(); axis-- > 0;) {
    index[axis] = rest % tensor.info.shape[axis];
    rest /= tensor.info.shape[axis];
  }
  return index;
}

/// A double cannot tell all 64-bit integers apart, but their bytes can.
std::optional<std::size_t> first_unequal_wide_integer(const Tensor& a, const Tensor& b) {
  if (bits_of(a.info.dtype) != 64 || bits_of(b.info.dtype) != 64 || a.data == b.data) return {};
  return static_cast<std::size_t>(std::ranges::mismatch(a.data, b.data).in1 - a.data.begin()) / 8;
}

struct Complaint {
  std::string text;
  std::size_t scalar = 0;
  double scale_needed = unbounded;
};

WorstElement element_at(const Tensor& a, const Tensor& b, std::size_t scalar) {
  const auto if_finite = [](double x) {
    return std::isfinite(x) ? std::optional(x) : std::nullopt;
  };
  return {b.info.name, index_of_scalar(a, scalar), if_finite(a.get(scalar)),
          if_finite(b.get(scalar))};
}

std::string describe_complaint(const Tensor& a, const Tensor& b, const Complaint& complaint,
                               double tolerance) {
  const int digits = !is_float(a.info.dtype) ? 17 : tolerance < 1e-5 ? 12 : 6;
  const std::size_t at = complaint.scalar;
  return fmt::format("output '{}' {}; at [{}] it has {:.{}g} and the baseline {:.{}g}", b.info.name,
                     complaint.text, fmt::join(index_of_scalar(a, at), ", "), b.get(at), digits,
                     a.get(at), digits);
}

bool has_thin_channels(const Tensor& tensor, std::int64_t channels) {
  return channels > 1 && channels <= most_channels &&
         static_cast<double>(tensor.scalars()) < least_values * static_cast<double>(channels);
}

std::optional<Complaint> find_complaint(const Tensor& a, const Tensor& b, const TensorSums& sums,
                                        double tolerance, Closeness& found) {
  const double rel_l2 = found.rel_l2;
  const PartSums& whole = sums.whole;
  if (sums.first_unmatched)
    return Complaint{"has NaN or infinite values on one side only", *sums.first_unmatched};
  if (!is_float(a.info.dtype) && !is_float(b.info.dtype)) {
    const auto at = whole.max_abs > 0 ? whole.worst : first_unequal_wide_integer(a, b);
    return at ? std::optional(Complaint{"has different integers", *at}) : std::nullopt;
  }
  if (whole.max_abs == 0) return std::nullopt;
  std::optional<Complaint> complaint;
  // The first complaint is given, and it takes a scale that answers all of them to excuse it.
  const auto complain = [&](std::string text, std::size_t scalar, double needed) {
    if (!complaint) complaint = {std::move(text), scalar, 0};
    complaint->scale_needed = std::max(complaint->scale_needed, needed);
  };
  if (!(rel_l2 <= tolerance)) {
    complain(fmt::format("has a relative error of {:.2g}, above {:.2g}", rel_l2, tolerance),
             whole.worst, whole.error() / tolerance);
  }
  if (const double needed = whole.max_abs / (element_allowance * tolerance); needed > whole.peak())
    complain(fmt::format("has an element off by {:.2g}", whole.max_abs), whole.worst, needed);
  for (std::size_t axis = 0; axis < sums.axes.size(); ++axis) {
    const std::vector<PartSums>& channels = sums.axes[axis];
    const bool are_thin = has_thin_channels(a, std::ssize(channels));
    for (const ChannelFault& fault : faulty_channels(channels, tolerance, are_thin)) {
      const std::size_t at = fault.part.worst;
      const auto channel = static_cast<std::size_t>(index_of_scalar(a, at)[axis]);
      const std::string text =
          fmt::format("has a relative error of {:.2g} around channel {} of axis {}",
                      fault.part.relative_error(), channel, axis);
      if (fault.stands_alone) complain(text, at, fault.scale_needed);
      if (fault.scale_needed > 0) continue;
      found.doubts.push_back({axis, channels.size(), channel, channels[channel].error(),
                              fault.stands_alone, describe_complaint(a, b, {text, at}, tolerance),
                              element_at(a, b, at)});
    }
  }
  return complaint;
}

}  // namespace

struct ChannelHistory::Sums {
  /// The key is an axis and its length.
  std::map<std::pair<std::size_t, std::size_t>, std::vector<PartSums>> axes;
  std::size_t kept = 0;

  void add(std::size_t axis, ChannelList channels) {
    const std::pair key{axis, channels.size()};
    if (!axes.contains(key)) {
      if (kept > static_cast<std::size_t>(most_channels)) return;
      kept += channels.size();
    }
    std::vector<PartSums>& totals = axes.try_emplace(key, channels.size()).first->second;
    for (std::size_t i = 0; i < channels.size(); ++i) totals[i].add(channels[i]);
  }
};

ChannelHistory::ChannelHistory() : sums_(std::make_unique<Sums>()) {}
ChannelHistory::ChannelHistory(ChannelHistory&& other) noexcept = default;
ChannelHistory& ChannelHistory::operator=(ChannelHistory&& other) noexcept = default;
ChannelHistory::~ChannelHistory() = default;

bool ChannelHistory::confirms(const SmallChannelDoubt& doubt, double tolerance) const {
  const auto found = sums_->axes.find({doubt.axis, doubt.channels});
  if (found == sums_->axes.end()) return doubt.stands_alone;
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

Closeness measure_closeness(const Tensor& baseline, const Tensor& contender, double tolerance,
                            ChannelHistory* history) {
  const DType type = baseline.info.dtype;
  const auto is_thin = [&](std::int64_t size) { return has_thin_channels(baseline, size); };
  const bool adds_to_history =
      history != nullptr && is_float(type) && std::ranges::any_of(baseline.info.shape, is_thin);
  if (!adds_to_history && type == contender.info.dtype && have_same_bytes(baseline, contender))
    return closeness_to_itself(baseline);
  const TensorSums sums = sum_up(baseline, contender, scalars_of(type) == 1);
  for (std::size_t axis = 0; adds_to_history && axis < sums.axes.size(); ++axis) {
    if (is_thin(std::ssize(sums.axes[axis]))) history->sums().add(axis, sums.axes[axis]);
  }
  const PartSums whole = sums.whole;
  Closeness found{.max_abs = whole.max_abs,
                  .scale = whole.scale(),
                  .finite = !sums.first_unmatched,
                  .finite_values = static_cast<std::size_t>(whole.count),
                  .shared_nans = sums.shared_nans};
  if (whole.dd > 0) {
    found.rel_l2 = whole.relative_error();
    found.cosine = whole.aa > 0 && sums.bb > 0
                       ? std::clamp(sums.ab / std::sqrt(whole.aa) / std::sqrt(sums.bb), -1.0, 1.0)
                       : 0;
  }
  const auto complaint = find_complaint(baseline, contender, sums, tolerance, found);
  if (!complaint && whole.max_abs == 0) return found;

  found.worst = element_at(baseline, contender, complaint ? complaint->scalar : whole.worst);
  if (complaint) {
    found.scale_needed = complaint->scale_needed;
    found.reason = describe_complaint(baseline, contender, *complaint, tolerance);
  }
  return found;
}

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values(tensor.scalars());
  read_scalars(tensor, 0, values);
  return values;
}

}  // namespace infermeter
