#pragma once

// This is the library's C interface: all that the program and the Python package call.
extern "C" {

/// Runs a command line, and returns the exit status.
[[gnu::visibility("default")]] int infermeter_main(int argc, char** argv);

/// Makes the calling process a worker until the scheduler dismisses it.
[[gnu::visibility("default")]] int infermeter_serve();
/// Races Python callables in the calling process, which holds the GIL. `request` is JSON, and so is
/// the answer: a result, or an error. Null means that Python's own error is set.
[[gnu::visibility("default")]] const char* infermeter_race(const char* request,
                                                           void* const* callables);
}
