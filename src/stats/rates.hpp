#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/result.hpp"

namespace infermeter {

/// Counts events and the time that they took, round by round, for a figure such as throughput.
class RateSeries {
 public:
  /// A round ends when another `index` comes, which must be a higher one.
  void add(std::int64_t index, std::int64_t repeat, std::int64_t events, Seconds time);
  /// Each round has its rate as its median and its mean, and the time that it stands for.
  [[nodiscard]] std::vector<Round> rounds() const;
  /// The samples are the rounds' rates, and the mean is the rate over all the time.
  [[nodiscard]] std::optional<Metric> summarize() const;

 private:
  std::vector<Round> rounds_;  ///< These have their counts and times alone.
};

}  // namespace infermeter
