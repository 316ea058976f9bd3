#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/result.hpp"

// A high percentile cannot be taken round by round, since most rounds hold no sample beyond it. So
// it is taken from all samples, and each round gets a score for how far it moves that figure.
namespace infermeter {

/// A percentile gets an interval only if so many samples lie beyond it.
inline constexpr double least_tail_samples = 10;

/// Returns the fewest samples that give `statistic`, a percentile, an interval.
[[nodiscard]] std::int64_t samples_for_a_tail(Statistic statistic);

/// Holds one round's samples in little memory: the slowest one by one, and the others in groups.
class TailSketch {
 public:
  struct Group {
    double count = 0;
    double log_sum = 0;  ///< This is the sum of the samples' logarithms.

    [[nodiscard]] double level() const { return log_sum / count; }
  };

  /// Takes `count` samples of one value. The values must come from the highest down.
  void add(double value, double count);
  [[nodiscard]] std::span<const Group> groups() const { return groups_; }

 private:
  std::vector<Group> groups_;
  double count_ = 0;
};

/// Gives each round its `tail`. Each has the sketch in the same place.
void score_tails(std::span<Round> rounds, std::span<const TailSketch> sketches,
                 Statistic statistic);

}  // namespace infermeter
