#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "model/tensor.hpp"

namespace infermeter {

constexpr double unbounded = std::numeric_limits<double>::infinity();
/// A longer axis is not taken apart, which bounds the memory.
constexpr std::int64_t most_channels = 65'536;
/// Values are read in runs of at most this many.
constexpr std::size_t run_length = 4096;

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

struct TensorSums {
  PartSums whole;
  double bb = 0;
  double ab = 0;
  std::size_t shared_nans = 0;
  std::optional<std::size_t> first_unmatched;  ///< This value is finite on one side at most.
  std::vector<std::vector<PartSums>> axes;     ///< An axis that is not taken apart has none.
};

/// Reads scalars from `first` on. The usual type takes a shorter way than `Tensor::get`.
void read_scalars(const Tensor& tensor, std::size_t first, std::span<double> values);

/// Goes once through the values, in runs along the last axis that is longer than 1.
[[nodiscard]] TensorSums sum_up(const Tensor& a, const Tensor& b, bool by_channel);

}  // namespace infermeter
