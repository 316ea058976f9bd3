#include "device/cache_sweeper.hpp"

#include <sched.h>

#include <algorithm>
#include <thread>

#include "device/host.hpp"

namespace infermeter {

// Pages that were never written would all be one page of zeros.
CacheSweeper::CacheSweeper()
    : scratch_(2 * static_cast<std::size_t>(
                       std::max<std::int64_t>(describe_cpu().cache_bytes, 8'000'000)),
               std::byte{1}) {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus_.push_back(static_cast<int>(cpu));
  }
}

void CacheSweeper::read_scratch() const {
  constexpr std::size_t cache_line = 64;
  const volatile std::byte* bytes = scratch_.data();
  for (std::size_t at = 0, end = scratch_.size(); at < end; at += cache_line) {
    [[maybe_unused]] const std::byte read = bytes[at];
  }
}

// Each core has caches of its own, in which a thread pool leaves its share of the data.
void CacheSweeper::sweep() const {
  std::vector<std::jthread> others;
  const int own = ::sched_getcpu();
  for (const int cpu : cpus_) {
    if (cpu == own) continue;
    others.emplace_back([this, cpu] {
      cpu_set_t only{};
      CPU_SET(static_cast<std::size_t>(cpu), &only);
      ::sched_setaffinity(0, sizeof only, &only);
      read_scratch();
    });
  }
  read_scratch();
}

}  // namespace infermeter
