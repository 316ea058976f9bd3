#pragma once

#include <chrono>
#include <cstdint>

namespace infermeter::load {

using Clock = std::chrono::steady_clock;

/// One thread's clock, which stands still while the client does: after Ctrl-Z, in a paused
/// container or on a frozen machine. Its owner reads it many times a second, so a long gap between
/// two readings is a suspension. After a signal to continue, a gap of any length is one.
class AwakeClock {
 public:
  AwakeClock();

  /// Agrees with `Clock` again, and takes the time since the last reading for no suspension.
  void restart();
  Clock::time_point now();
  /// Returns the moment of `Clock` at which this one will show `time`.
  [[nodiscard]] Clock::time_point real(Clock::time_point time) const { return time + asleep_; }
  [[nodiscard]] std::int64_t suspensions() const { return suspensions_; }

 private:
  Clock::time_point last_reading_;
  Clock::duration asleep_{};
  unsigned signals_seen_ = 0;
  std::int64_t suspensions_ = 0;
};

}  // namespace infermeter::load
