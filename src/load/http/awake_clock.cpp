#include "load/http/awake_clock.hpp"

#include <atomic>
#include <csignal>
#include <utility>

namespace infermeter::load {
namespace {

/// A busy machine keeps a thread waiting for tens of milliseconds, but not for this long.
constexpr std::chrono::milliseconds longest_gap{500};

std::atomic<unsigned> signals_to_continue{0};

}  // namespace

AwakeClock::AwakeClock() {
  std::signal(SIGCONT, [](int) { ++signals_to_continue; });
  restart();
}

void AwakeClock::restart() {
  last_reading_ = Clock::now();
  asleep_ = {};
  signals_seen_ = signals_to_continue;
}

Clock::time_point AwakeClock::now() {
  const unsigned signals = signals_to_continue.load(std::memory_order_relaxed);
  const Clock::time_point reading = Clock::now();
  const Clock::duration gap = reading - std::exchange(last_reading_, reading);
  if (std::exchange(signals_seen_, signals) != signals || gap > longest_gap) {
    asleep_ += gap;
    ++suspensions_;
  }
  return reading - asleep_;
}

}  // namespace infermeter::load
