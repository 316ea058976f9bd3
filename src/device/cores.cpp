#include "device/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sys/files.hpp"
#include "sys/variables.hpp"

namespace infermeter {
namespace {

std::int64_t machine_cores() { return std::max<std::int64_t>(1, ::sysconf(_SC_NPROCESSORS_ONLN)); }

/// Version 2 of control groups has the quota and the period in one file, and version 1 in two.
std::optional<std::int64_t> quota_of_group(const std::string& folder) {
  std::vector<std::string> figures = split(trim(read_or_empty(folder + "/cpu.max")), ' ');
  if (figures.size() != 2) {
    figures = {read_or_empty(folder + "/cpu.cfs_quota_us"),
               read_or_empty(folder + "/cpu.cfs_period_us")};
  }
  const std::int64_t quota = to_integer(trim(figures[0])).value_or(0);
  const std::int64_t period = to_integer(trim(figures[1])).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  // Rounding up would have the kernel pause the threads in every period.
  return std::max<std::int64_t>(1, quota / period);
}

std::string fact_of_core(int core, const char* file) {
  return read_or_empty(fmt::format("/sys/devices/system/cpu/cpu{}/{}", core, file));
}

/// Logical cores that share a physical one count once.
std::int64_t allowed_physical_cores() {
  std::set<std::string> cores;
  for (const int core : allowed_cores()) {
    const std::string siblings = fact_of_core(core, "topology/thread_siblings_list");
    cores.insert(siblings.empty() ? std::to_string(core) : siblings);
  }
  return cores.empty() ? machine_cores() : std::ssize(cores);
}

}  // namespace

std::optional<std::int64_t> cpu_quota(const std::string& root) {
  std::optional<std::int64_t> least;
  for (const std::string& line : split(read_or_empty(root + "/proc/self/cgroup"), '\n')) {
    // A line is ID:CONTROLLERS:PATH, with no controllers in version 2.
    const std::vector<std::string> parts = split(line, ':');
    if (parts.size() < 3) continue;
    const bool unified = parts[1].empty();
    if (!unified && std::ranges::count(split(parts[1], ','), "cpu") == 0) continue;
    const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    for (std::string group = line.substr(parts[0].size() + parts[1].size() + 2);;
         group.resize(group.rfind('/'))) {
      if (const auto quota = quota_of_group(mount + group))
        least = std::min(*quota, least.value_or(*quota));
      if (!contains(group, "/")) break;
    }
  }
  return least;
}

std::vector<int> allowed_cores() {
  cpu_set_t allowed{};
  std::vector<int> cores;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cores;
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(static_cast<int>(core));
  }
  return cores;
}

std::vector<int> like_cores() {
  const auto kind_of = [](int core) {
    return fact_of_core(core, "cache/index3/shared_cpu_list") + fact_of_core(core, "cpu_capacity") +
           fact_of_core(core, "cache/index2/size");
  };
  const std::string own = kind_of(::sched_getcpu());
  std::vector<int> cores = allowed_cores();
  std::erase_if(cores, [&](int core) { return kind_of(core) != own; });
  return cores;
}

std::int64_t usable_cores() {
  const std::int64_t allowed = std::ssize(allowed_cores());
  const std::int64_t cores = allowed > 0 ? allowed : machine_cores();
  return std::min(cores, cpu_quota().value_or(cores));
}

std::optional<std::int64_t> threads_named_by(const char* name) {
  const std::string text = variable(name);
  const auto count = to_integer(trim(std::string_view(text).substr(0, text.find(','))));
  return count > 0 ? count : std::nullopt;
}

std::int64_t usable_threads() {
  std::int64_t threads = usable_cores();
  for (const char* name : {"OMP_NUM_THREADS", "OMP_THREAD_LIMIT"})
    threads = std::min(threads, threads_named_by(name).value_or(threads));
  return threads;
}

std::optional<std::int64_t> limited_pool_size() {
  const std::int64_t threads = usable_threads();
  if (threads >= machine_cores()) return std::nullopt;
  return std::min(threads, allowed_physical_cores());
}

}  // namespace infermeter
