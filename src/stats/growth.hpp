#pragma once

#include <cmath>

#include "base/units.hpp"

namespace infermeter {

/// Fits a least-squares line through latencies against the times at which they began. It is updated
/// as Welford (1962) updates a variance, so it needs no memory for the samples.
class Growth {
 public:
  void add(Seconds start, Seconds latency) {
    ++count_;
    const double across = start.count() - mean_start_;
    const double up = latency.count() - mean_latency_;
    mean_start_ += across / count_;
    mean_latency_ += up / count_;
    start_squares_ += across * (start.count() - mean_start_);
    latency_squares_ += up * (latency.count() - mean_latency_);
    products_ += across * (latency.count() - mean_latency_);
  }

  /// Says whether latency rises as it does in a queue that never empties. There, the slope is the
  /// share by which arrivals exceed what is served. A short burst gives a slope too, and so does
  /// chance among unequal requests, so the fewer the samples the steeper and straighter the line
  /// must be.
  [[nodiscard]] bool is_unbounded() const {
    return is_steeper_than(0.1 + (0.75 / std::sqrt(count_)));
  }

  /// Says whether the slope is above `least`, and stands clear of the scatter about the line.
  [[nodiscard]] bool is_steeper_than(double least) const {
    constexpr double least_count = 6;
    constexpr double least_t = 3.5;
    if (count_ < least_count || start_squares_ <= 0) return false;
    const double slope = products_ / start_squares_;
    const double explained = slope * products_;
    return slope > least &&
           explained * (count_ - 2) > least_t * least_t * (latency_squares_ - explained);
  }

 private:
  double count_ = 0;
  double mean_start_ = 0;
  double mean_latency_ = 0;
  double start_squares_ = 0;
  double latency_squares_ = 0;
  double products_ = 0;
};

}  // namespace infermeter
