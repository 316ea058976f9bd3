#pragma once

#include <memory>
#include <optional>

#include "base/uncopyable.hpp"
#include "judge/stopping.hpp"

namespace infermeter {

/// An effort says how far one repeat has come. Disturbed rounds are no part of it.
struct Effort {
  std::int64_t rounds = 0;
  Seconds time{};
  std::optional<double> half_width;  ///< It comes from `widest_interval`.
};

/// This is what a case has to show after a repeat.
struct Progress {
  std::int64_t repeats = 0;
  LatencyRounds rounds;
  bool paired = true;
  Seconds measuring_time{};
  Seconds restart_time{};  ///< Bringing the latest workers to their first round took this long.
  bool host_is_busy = false;
};

struct Decision {
  bool stop = false;
  /// Looks at the estimates call for intervals of this confidence, which is more than 95%.
  std::optional<double> confidence;
};

/// A rule decides how many repeats a case of `run` or `ops` gets, and how long each one is.
class RepeatRule : public Interface {
 public:
  /// Returns roughly what share of the case is done when `share` of `repeat` is.
  [[nodiscard]] virtual double case_progress(std::int64_t repeat, double share) const = 0;
  /// Returns the calls that `--iterations` asks of each contender by the end of `repeat`.
  [[nodiscard]] virtual std::optional<std::int64_t> calls_due(std::int64_t /*repeat*/) const {
    return std::nullopt;
  }
  /// Returns roughly what share of `repeat` is done; 1 means that it is over. For an exact count of
  /// calls, only a `--max-time` that the user typed makes it more than zero.
  [[nodiscard]] virtual double repeat_progress(std::int64_t repeat, const Effort& effort) const = 0;
  /// This is called once after each repeat.
  [[nodiscard]] virtual Decision decide(const Progress& progress) = 0;
};

/// `restart_cost` is the time that it took to bring the first workers to their first round.
[[nodiscard]] std::unique_ptr<RepeatRule> choose_repeat_rule(const Schedule& schedule,
                                                             const Judging& judging,
                                                             std::size_t contenders,
                                                             Seconds restart_cost);

}  // namespace infermeter
