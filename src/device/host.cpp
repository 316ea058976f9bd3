#include "device/host.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "device/cores.hpp"
#include "sys/descriptor.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

/// Returns what follows `key` and a separator on the first line of `path` that starts with it.
std::string field(const std::string& path, std::string_view key) {
  for (const std::string& line : split(read_or_empty(path), '\n')) {
    if (!line.starts_with(key)) continue;
    const auto start = line.find_first_not_of(" \t:=", key.size());
    if (start != std::string::npos && (start > key.size() || key.empty()))
      return line.substr(start);
  }
  return {};
}

std::optional<std::int64_t> bytes_field(const std::string& path, std::string_view key = {}) {
  const std::string text = field(path, key);
  const auto number = to_integer(text.substr(0, text.find(' ')));
  return number && text.ends_with("kB") ? *number * 1024 : number;
}

/// Returns the room under the limits of this process's control group and its ancestors. Cached
/// files count as room, because the kernel drops them first.
std::int64_t room_in_container() {
  std::int64_t room = std::numeric_limits<std::int64_t>::max();
  const auto consider = [&](const std::string& folder, const char* limit_file,
                            const char* used_file, const std::string& prefix) {
    const auto limit = bytes_field(folder + limit_file);
    const auto used = bytes_field(folder + used_file);
    if (!limit || !used) return;
    const std::string stat = folder + "/memory.stat";
    const std::int64_t cached = bytes_field(stat, prefix + "inactive_file").value_or(0) +
                                bytes_field(stat, prefix + "active_file").value_or(0);
    room = std::min(room, *limit - std::max<std::int64_t>(*used - cached, 0));
  };
  consider("/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_");
  for (std::string group = field("/proc/self/cgroup", "0");; group.resize(group.rfind('/'))) {
    consider("/sys/fs/cgroup" + group, "/memory.max", "/memory.current", "");
    if (!contains(group, "/")) return room;
  }
}

/// Returns the sum over the distinct last-level caches that the allowed cores use.
std::int64_t last_level_cache(const cpu_set_t& allowed) {
  std::map<std::string, std::int64_t> sizes;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    for (int index = 3; CPU_ISSET(cpu, &allowed) && index >= 2; --index) {
      const std::string folder =
          fmt::format("/sys/devices/system/cpu/cpu{}/cache/index{}/", cpu, index);
      const std::string size = field(folder + "size", "");
      if (!size.ends_with('K')) continue;
      sizes[field(folder + "shared_cpu_list", "")] =
          1024 * to_integer(size.substr(0, size.size() - 1)).value_or(0);
      break;
    }
  }
  std::int64_t total = 0;
  for (const auto& entry : sizes) total += entry.second;
  return total;
}

}  // namespace

CpuInfo describe_cpu() {
  CpuInfo cpu;
  cpu.model = field("/proc/cpuinfo", "model name");
  if (utsname system{}; cpu.model.empty() && ::uname(&system) == 0) cpu.model = &system.machine[0];
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  cpu.cores = usable_cores();
  cpu.memory_bytes = bytes_field("/proc/meminfo", "MemTotal").value_or(0);
  cpu.cache_bytes = last_level_cache(allowed);
  const std::string governor = field("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "");
  if (!governor.empty()) cpu.governor = governor;
  return cpu;
}

std::string describe_os() {
  utsname system{};
  ::uname(&system);
  return std::string(
      trim(fmt::format("{} {} {} {}", unquote(field("/etc/os-release", "PRETTY_NAME")),
                       &system.sysname[0], &system.release[0], &system.machine[0])));
}

std::int64_t available_memory() {
  const std::int64_t room = room_in_container();
  return std::min(room, bytes_field("/proc/meminfo", "MemAvailable").value_or(room));
}

std::optional<std::int64_t> out_of_memory_kills() {
  return to_integer(field("/proc/vmstat", "oom_kill"));
}

std::optional<std::int64_t> peak_memory() { return bytes_field("/proc/self/status", "VmHWM"); }

void reset_peak_memory() {
  ::malloc_trim(0);
  restart_peak_memory();
}

void restart_peak_memory() {
  const Descriptor file(::open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC));
  // Where the kernel refuses, the peak stays that of the whole process, which is still a bound.
  [[maybe_unused]] const auto written = file ? ::write(file.get(), "5", 1) : 0;
}

}  // namespace infermeter
