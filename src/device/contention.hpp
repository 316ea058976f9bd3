#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/units.hpp"

// These read the kernel's accounts of who had the cores, and of who waited for one.
namespace infermeter {

/// These are totals over some cores. Only the difference of two readings has a meaning.
struct CoreTimes {
  std::int64_t cores = 0;
  Seconds idle{};
  Seconds stolen{};  ///< The hypervisor ran something else.
  Seconds own{};     ///< The process that took the reading ran.
};

/// Reads the text of /proc/stat. It gives nothing where the kernel keeps no such accounts, as in
/// some sandboxes.
[[nodiscard]] std::optional<CoreTimes> parse_core_times(std::string_view text,
                                                        std::span<const int> cores);
[[nodiscard]] std::optional<CoreTimes> read_core_times();

/// Lists this process's threads, the oldest first.
[[nodiscard]] std::vector<pid_t> own_threads();
/// Returns how long each of them has run, where the kernel tells.
[[nodiscard]] std::map<pid_t, Seconds> thread_run_times();

/// This is how a process fared over some time.
struct Contention {
  Seconds span{};
  std::optional<Seconds> waited;  ///< Its most delayed thread waited this long for a core.
  std::int64_t preemptions = 0;
  Seconds caller_time{};   ///< The calling thread ran this long.
  Seconds others_time{};   ///< Its other threads and finished children ran this long.
  Seconds process_time{};  ///< All of them have run this long since the process began.
};

/// Watches this process from the moment at which it is made.
class ContentionWatch {
 public:
  ContentionWatch();
  [[nodiscard]] Contention so_far() const;

 private:
  std::map<pid_t, Seconds> waits_;
  Contention start_;
};

}  // namespace infermeter
