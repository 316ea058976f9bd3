#pragma once

#include <cmath>

#include "model/result.hpp"

namespace infermeter {

/// Sums up the comparisons of many simulations that have one true ratio. Widths and errors are
/// logarithms. Coverage alone proves little, since an endless interval always covers.
class IntervalTrials {
 public:
  explicit IntervalTrials(double true_ratio) : true_ratio_(true_ratio) {}

  void add(const Comparison& comparison) {
    const auto [low, high] = comparison.ci95.value();
    covered += low <= true_ratio_ && true_ratio_ <= high ? 1 : 0;
    half_widths_ += std::log(high / low) / 2;
    squared_errors_ += std::pow(std::log(comparison.speedup / true_ratio_), 2);
    ++count_;
  }
  [[nodiscard]] double mean_half_width() const { return half_widths_ / count_; }
  /// Returns the root mean square of the estimates' errors.
  [[nodiscard]] double scatter() const { return std::sqrt(squared_errors_ / count_); }

  int covered = 0;

 private:
  double true_ratio_;
  double half_widths_ = 0;
  double squared_errors_ = 0;
  int count_ = 0;
};

}  // namespace infermeter
