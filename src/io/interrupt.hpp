#pragma once

namespace infermeter {

/// From now on SIGINT, SIGTERM and SIGHUP set a flag, so that results can be saved before leaving.
void catch_interrupts();
[[nodiscard]] bool interrupt_pending();
/// Throws `Interrupted` if the flag is set.
void throw_if_interrupted();

}  // namespace infermeter
