#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// These are the limits that the user has put on this process's use of the processor. Workers
// inherit the limits themselves, but runtimes size their thread pools by the machine unless they
// are told.
namespace infermeter {

/// Returns the whole cores' worth of time that the control groups allow, and at least 1. The
/// argument is put in front of the paths under /proc and /sys.
[[nodiscard]] std::optional<std::int64_t> cpu_quota(const std::string& root = {});

/// Lists the logical cores of the calling thread's affinity.
[[nodiscard]] std::vector<int> allowed_cores();

/// Lists the allowed cores that are as fast as the current one and share its last-level cache, so
/// that a thread can move among them and keep its speed and its memory close.
[[nodiscard]] std::vector<int> like_cores();

/// Returns the logical cores that this process may keep busy, by its affinity and its quota.
[[nodiscard]] std::int64_t usable_cores();

/// Returns the count in a variable such as `OMP_NUM_THREADS`; of a list, that of the outermost
/// level.
[[nodiscard]] std::optional<std::int64_t> threads_named_by(const char* name);

/// Returns one thread for each usable core, or fewer if OpenMP's variables say so.
[[nodiscard]] std::int64_t usable_threads();

/// Returns the size for a runtime's pool, which has a thread for each physical core. It is absent
/// when nothing limits this process, since the runtime's own default is then what its users get.
[[nodiscard]] std::optional<std::int64_t> limited_pool_size();

}  // namespace infermeter
