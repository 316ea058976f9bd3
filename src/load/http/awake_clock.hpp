#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <utility>

namespace infermeter::load {

using Clock = std::chrono::steady_clock;

/// One thread's clock, which stands still while the client does: after Ctrl-Z, in a paused
/// container or on a frozen machine. Its owner reads it many times a second, so a long gap between
/// two readings is a suspension. After a signal to continue, a gap of any length is one.
class AwakeClock {
 public:
  AwakeClock() {
    std::signal(SIGCONT, [](int) { ++signals_to_continue; });
    restart();
  }

  /// Agrees with `Clock` again, and takes the time since the last reading for no suspension.
  void restart() {
    last_reading_ = Clock::now();
    asleep_ = {};
    signals_seen_ = signals_to_continue;
  }

  Clock::time_point now() {
    const unsigned signals = signals_to_continue.load(std::memory_order_relaxed);
    const Clock::time_point reading = Clock::now();
    const Clock::duration gap = reading - std::exchange(last_reading_, reading);
    if (std::exchange(signals_seen_, signals) != signals || gap > longest_gap) {
      asleep_ += gap;
      ++suspensions_;
    }
    return reading - asleep_;
  }

  /// Returns the moment of `Clock` at which this one will show `time`.
  [[nodiscard]] Clock::time_point real(Clock::time_point time) const { return time + asleep_; }
  [[nodiscard]] std::int64_t suspensions() const { return suspensions_; }

 private:
  /// A busy machine keeps a thread waiting for tens of milliseconds, but not for this long.
  static constexpr std::chrono::milliseconds longest_gap{500};
  static inline std::atomic<unsigned> signals_to_continue{0};

  Clock::time_point last_reading_;
  Clock::duration asleep_{};
  unsigned signals_seen_ = 0;
  std::int64_t suspensions_ = 0;
};

}  // namespace infermeter::load
