#include "device/pinning.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/units.hpp"

namespace infermeter {

std::vector<pid_t> own_threads() {
  std::vector<pid_t> threads;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task", ignored))
    threads.push_back(static_cast<pid_t>(to_integer(entry.path().filename().string()).value_or(0)));
  return threads;
}

PinnedThread::PinnedThread(int core) {
  const auto index = static_cast<std::size_t>(core);
  if (core < 0 || ::sched_getaffinity(0, sizeof before_, &before_) != 0 ||
      !CPU_ISSET(index, &before_))
    return;
  threads_ = own_threads();
  CPU_SET(index, &pinned_);
  if (!threads_.empty()) ::sched_setaffinity(0, sizeof pinned_, &pinned_);
}

PinnedThread::~PinnedThread() {
  if (threads_.empty()) return;
  // A thread that started meanwhile has inherited the one core, and is set free too.
  for (const pid_t thread : own_threads()) {
    cpu_set_t cores{};
    if ((thread == ::gettid() || std::ranges::count(threads_, thread) == 0) &&
        ::sched_getaffinity(thread, sizeof cores, &cores) == 0 && CPU_EQUAL(&cores, &pinned_))
      ::sched_setaffinity(thread, sizeof before_, &before_);
  }
}

}  // namespace infermeter
