#pragma once

#include <sched.h>
#include <sys/types.h>

#include <vector>

#include "base/uncopyable.hpp"

namespace infermeter {

/// Lists this process's threads, the oldest first.
[[nodiscard]] std::vector<pid_t> own_threads();

/// Keeps the calling thread on one core for as long as it lives. A core outside the thread's own
/// affinity, or a negative one, leaves it alone.
class PinnedThread : Uncopyable {
 public:
  explicit PinnedThread(int core);
  ~PinnedThread();

 private:
  cpu_set_t before_{};
  cpu_set_t pinned_{};
  std::vector<pid_t> threads_;  ///< It is empty unless the thread was pinned.
};

}  // namespace infermeter
