#pragma once

#include <sched.h>
#include <sys/types.h>

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/uncopyable.hpp"
#include "device/contention.hpp"

namespace infermeter {

/// Learns from a contender's turns which threads do its work, and so whether it may be pinned.
class ThreadUse {
 public:
  void add(const Contention& turn);
  /// Returns the threads that work beside the calling one. It returns nothing if pinning could
  /// starve the work: if there are more of them than cores, or if calls start threads or processes,
  /// which would inherit the one core.
  [[nodiscard]] const std::optional<std::vector<pid_t>>& pool();

 private:
  [[nodiscard]] std::optional<std::vector<pid_t>> find_pool() const;

  std::map<pid_t, Seconds> first_run_times_ = thread_run_times();
  Seconds caller_{};
  Seconds others_{};
  Seconds awake_{};
  std::optional<std::vector<pid_t>> pool_;
};

/// Keeps the calling thread on one core for as long as it lives, and its pool on the other cores.
/// Threads that their runtime has bound stay so, and the calling thread keeps off their cores.
/// Nothing leaves the calling thread's own affinity.
class Pinning : Uncopyable {
 public:
  Pinning(int core, std::span<const pid_t> pool);
  ~Pinning();

 private:
  cpu_set_t before_{};
  cpu_set_t pinned_{};
  std::vector<pid_t> moved_;
  std::vector<pid_t> threads_before_;
};

}  // namespace infermeter
