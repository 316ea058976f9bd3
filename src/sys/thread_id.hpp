#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace infermeter {

/// Returns the kernel's number for the calling thread. The wheel's glibc has no `gettid` yet.
[[nodiscard]] inline pid_t thread_id() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

}  // namespace infermeter
