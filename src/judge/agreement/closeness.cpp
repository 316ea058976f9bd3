#include "judge/agreement/closeness.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "judge/agreement/pairing.hpp"

namespace infermeter {
namespace {

/// One wrong element hardly moves the L2 error of a large tensor, so it has a bound of its own:
/// this many tolerances of the largest value.
constexpr double element_allowance = 10;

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
    if (is_thin(std::ssize(sums.axes[axis]))) history->add(axis, sums.axes[axis]);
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
