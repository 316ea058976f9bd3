#pragma once

namespace infermeter {

/// From now on SIGINT, SIGTERM and SIGHUP set a flag, so that results can be saved before leaving.
void catch_interrupts();
/// From now on a write past `ulimit -f` fails with an error, where SIGXFSZ would kill the program.
void survive_file_size_limit();
/// Acts as the flag does for as long as it is held, to stop the other threads of a job.
void hold_interrupt(bool held);
[[nodiscard]] bool interrupt_pending();
/// Throws `Interrupted` if the flag is set.
void throw_if_interrupted();

}  // namespace infermeter
