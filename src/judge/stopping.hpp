#pragma once

#include <cstdint>
#include <optional>

#include "plan/plan.hpp"

// When to stop. The rules see the width of an interval and never where it lies: stopping at the
// first significant result would find differences that are not there. Only a gate ends a case by
// where it lies, and its test allows for that.
namespace infermeter {

/// How far a case, or one repeat of it, has come.
struct Effort {
  std::int64_t rounds = 0;
  Seconds time{};
  std::optional<double> half_width;  ///< The widest among its comparisons.
  std::optional<bool> decided;       ///< Absent without a gate.
};

class StoppingRule {
 public:
  /// `restart_cost` is the time that it takes to bring fresh workers to their first round.
  StoppingRule(const Schedule& schedule, Seconds restart_cost, bool gated = false);

  [[nodiscard]] std::int64_t planned_repeats() const { return repeats_; }
  /// With `--iterations`: the calls that each contender must have made by the end of `repeat`.
  [[nodiscard]] std::optional<std::int64_t> calls_due(std::int64_t repeat) const;
  /// Roughly what share of `repeat` is done; 1 means that it is over.
  [[nodiscard]] double repeat_progress(std::int64_t repeat, const Effort& effort) const;
  /// Whether a `--max-time` that the user typed ends a repeat, whatever is still due.
  [[nodiscard]] bool out_of_time(const Effort& effort) const;
  [[nodiscard]] bool case_is_done(std::int64_t repeats_done, const Effort& total) const;

 private:
  Schedule schedule_;
  std::int64_t repeats_;
};

}  // namespace infermeter
