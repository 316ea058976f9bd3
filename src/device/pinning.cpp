#include "device/pinning.hpp"

#include <unistd.h>

#include <algorithm>

#include "device/cores.hpp"
#include "sys/thread_id.hpp"

namespace infermeter {
namespace {

cpu_set_t affinity_of(pid_t thread) {
  cpu_set_t cores{};
  ::sched_getaffinity(thread, sizeof cores, &cores);
  return cores;
}

bool has_affinity(pid_t thread, const cpu_set_t& cores) {
  const cpu_set_t own = affinity_of(thread);
  return CPU_EQUAL(&own, &cores);
}

}  // namespace

void ThreadUse::add(const Contention& turn) {
  caller_ += turn.caller_time;
  awake_ += turn.span - turn.waited.value_or(Seconds{});
  others_ += turn.others_time;
}

std::optional<std::vector<pid_t>> ThreadUse::pool() const {
  if (caller_ <= awake_ / 2) return std::nullopt;
  std::vector<pid_t> pool;
  Seconds by_ended_threads = others_;
  for (auto [thread, time] : thread_run_times()) {
    if (thread == thread_id()) continue;
    if (const auto first = first_run_times_.find(thread); first != first_run_times_.end())
      time -= first->second;
    by_ended_threads -= time;
    if (time >= caller_ / 20) pool.push_back(thread);
  }
  if (by_ended_threads > caller_ / 200 || pool.size() >= allowed_cores().size())
    return std::nullopt;
  return pool;
}

Pinning::Pinning(int core, std::span<const pid_t> pool) : before_(affinity_of(0)) {
  std::vector<int> free_cores = allowed_cores();
  std::vector<pid_t> unbound;
  for (const pid_t thread : pool) {
    const cpu_set_t own = affinity_of(thread);
    if (CPU_EQUAL(&own, &before_)) {
      unbound.push_back(thread);
    } else {
      std::erase_if(free_cores,
                    [&](int c) { return CPU_ISSET(static_cast<std::size_t>(c), &own); });
    }
  }
  if (free_cores.empty()) return;
  if (std::ranges::count(free_cores, core) == 0) core = free_cores.front();
  threads_before_ = own_threads();
  cpu_set_t rest = before_;
  CPU_CLR(static_cast<std::size_t>(core), &rest);
  CPU_SET(static_cast<std::size_t>(core), &pinned_);
  moved_ = std::move(unbound);
  for (const pid_t thread : moved_) ::sched_setaffinity(thread, sizeof rest, &rest);
  moved_.push_back(thread_id());
  ::sched_setaffinity(0, sizeof pinned_, &pinned_);
}

Pinning::~Pinning() {
  if (moved_.empty()) return;
  // A thread that started meanwhile has inherited the one core, and is set free too.
  for (const pid_t thread : own_threads()) {
    if (std::ranges::count(threads_before_, thread) == 0 && has_affinity(thread, pinned_))
      moved_.push_back(thread);
  }
  for (const pid_t thread : moved_) ::sched_setaffinity(thread, sizeof before_, &before_);
}

}  // namespace infermeter
