#pragma once

#include <cstddef>
#include <vector>

#include "measure/check/trial.hpp"
#include "model/result.hpp"

namespace infermeter {

/// Compares one contender's time on inputs that it has not seen with its time on those of the
/// timed rounds. Noise only ever adds time, so the fastest unseen call is held against the median
/// of the others.
class UnseenTimes {
 public:
  /// A penalty below this is never held against a contender.
  static constexpr double least_penalty = 1.2;
  /// Pairs are trials that also timed the seen inputs. Fewer than this prove nothing either way.
  static constexpr std::size_t least_pairs = 3;

  /// Returns the penalty that would cost a contender a speed-up of this size.
  [[nodiscard]] static double penalty_that_matters(double speedup);

  void add(const Trial& trial);
  [[nodiscard]] std::size_t pairs() const { return seen_.size(); }
  [[nodiscard]] Seconds fastest_unseen() const;

  /// Says whether another pair is needed to clear or confirm a penalty of `bar`, for a contender
  /// whose calls took `timed` in the rounds.
  [[nodiscard]] bool needs_pair(Seconds timed, double bar) const;
  /// Says whether the evidence for a penalty is complete.
  [[nodiscard]] bool is_confirmed(Seconds timed) const;
  /// Says whether this contender's `speedup` over `other` is owed to seen inputs. `wins` says that
  /// the speed-up would be reported as one.
  [[nodiscard]] bool is_flattered(Seconds timed, const UnseenTimes& other, double speedup,
                                  bool wins) const;

 private:
  [[nodiscard]] bool exceeds(Seconds timed, double bar) const;
  [[nodiscard]] bool has_enough_pairs() const;
  /// Returns how many times longer an unseen input takes than a seen one that was just written.
  [[nodiscard]] double penalty() const;
  /// Returns the same for a contender that is quick only while calls follow without a pause, and 1
  /// for any other.
  [[nodiscard]] double penalty_after_pause() const;

  std::vector<double> unseen_;
  std::vector<double> seen_;
  std::vector<double> steady_;
};

}  // namespace infermeter
