#include "judge/layers/error_jump.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace infermeter {
namespace {

/// Masks hold values beyond this on purpose, and each type has its own.
constexpr double mask_magnitude = 1e30;
/// A jump multiplies the largest error so far by this or more.
constexpr double jump_factor = 4;
constexpr int most_confirmations = 5;

bool are_comparable(const LayerOutput& a, const LayerOutput& b) {
  return a.shape == b.shape && a.sample.scalars() == b.sample.scalars() && a.sample.scalars() > 0 &&
         a.peak < mask_magnitude;
}

double layer_error(const LayerOutput& a, const LayerOutput& b) {
  if (b.nans + b.infinities > a.nans + a.infinities) return HUGE_VAL;
  double squares = 0;
  double errors = 0;
  for (std::size_t i = 0, count = a.sample.scalars(); i < count; ++i) {
    const double x = a.sample.get(i);
    const double gap = x - b.sample.get(i);
    if (!std::isfinite(gap)) continue;
    squares += x * x;
    errors += gap * gap;
  }
  return errors > 0 ? std::sqrt(errors / (squares > 0 ? squares : errors)) : 0;
}

/// Tells whether most of the error lies where the contender stops at a bound that the baseline
/// goes beyond.
bool is_saturated(const Tensor& a, const Tensor& b) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (std::size_t i = 0, count = b.scalars(); i < count; ++i) {
    low = std::min(low, b.get(i));
    high = std::max(high, b.get(i));
  }
  double errors = 0;
  double clipped = 0;
  int at_bounds = 0;
  for (std::size_t i = 0, count = a.scalars(); i < count; ++i) {
    const double x = a.get(i);
    const double y = b.get(i);
    errors += (x - y) * (x - y);
    if ((y != high || x <= y) && (y != low || x >= y)) continue;
    clipped += (x - y) * (x - y);
    ++at_bounds;
  }
  return low < high && at_bounds > 2 && clipped > errors / 2;
}

ErrorCause likely_cause(const LayerOutput& a, const LayerOutput& b, bool is_narrow) {
  if (b.infinities > a.infinities) return ErrorCause::overflow;
  if (b.nans > a.nans) return ErrorCause::nan;
  if (is_saturated(a.sample, b.sample)) return ErrorCause::saturation;
  return is_narrow ? ErrorCause::rounding : ErrorCause::other_values;
}

std::optional<double> finite_error(double error) {
  return std::isfinite(error) ? std::optional(error) : std::nullopt;
}

}  // namespace

ErrorTrail::ErrorTrail(std::span<const LayerOutput> baseline,
                       std::span<const LayerOutput> contender) {
  std::map<std::string_view, const LayerOutput*> by_key;
  for (const LayerOutput& output : contender) by_key[output.key] = &output;
  for (const LayerOutput& output : baseline) {
    const auto found = by_key.find(output.key);
    if (found != by_key.end() && are_comparable(output, *found->second))
      points_.push_back({&output, layer_error(output, *found->second)});
  }
}

std::vector<LayerError> ErrorTrail::errors() const {
  std::vector<LayerError> errors;
  errors.reserve(points_.size());
  for (const Point& point : points_)
    errors.push_back({point.baseline->layer, finite_error(point.error)});
  return errors;
}

std::optional<ErrorJump> ErrorTrail::first_jump(double tolerance, bool is_narrow,
                                                const ReadAlone& read_alone) const {
  if (points_.empty()) return std::nullopt;
  // A rule such as `labels` can fail while every error is within the tolerance.
  const double bar =
      std::min(tolerance, std::ranges::max(points_, {}, &Point::error).error / jump_factor);
  double before = 0;
  int confirmations = 0;
  for (const auto& [baseline, error] : points_) {
    const auto jumps = [&](double size) { return size > bar && size > jump_factor * before; };
    if (!jumps(error)) {
      before = std::max(before, error);
      continue;
    }
    if (++confirmations > most_confirmations) break;
    for (const LayerOutput& alone : read_alone(baseline->key)) {
      if (alone.key != baseline->key || !are_comparable(*baseline, alone)) continue;
      if (const double size = layer_error(*baseline, alone); jumps(size)) {
        return ErrorJump{baseline->layer, likely_cause(*baseline, alone, is_narrow), before,
                         finite_error(size), baseline->peak};
      }
    }
  }
  return std::nullopt;
}

}  // namespace infermeter
