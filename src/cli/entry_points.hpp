#pragma once

// The library's C interface: all that the program and the Python package call.
extern "C" {

/// The command line. Returns the exit status.
[[gnu::visibility("default")]] int infermeter_main(int argc, char** argv);

/// Makes the calling process a worker until the scheduler dismisses it.
[[gnu::visibility("default")]] int infermeter_serve();
}
