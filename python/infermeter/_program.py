"""Finds the installed program, and runs it."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ._errors import Error, InputError

_LIBRARY = "lib/infermeter/libinfermeter.so"
_BAD_INPUT = 2


@functools.cache
def _prefix() -> Path:
    """pip and CMake both put the native files under a folder that also holds this package."""
    for folder in (*Path(os.path.abspath(__file__)).parents, Path(sys.prefix)):
        if (folder / _LIBRARY).is_file():
            return folder
    raise Error(f"infermeter's {_LIBRARY} is missing; install it with pip or with CMake")


def library() -> Path:
    return _prefix() / _LIBRARY


def program() -> Path:
    return _prefix() / "bin/infermeter"


def call(arguments: Sequence[str], *, echo: bool = False) -> tuple[int, str, str]:
    """Returns the exit status, the standard output and the errors. `echo` shows other messages.

    Ctrl-C lets the program save what it has measured before KeyboardInterrupt is raised.
    """
    errors: list[str] = []
    # A script that is itself one of several ranks measures by itself.
    environment = {"INFERMETER_PYTHON": sys.executable, "INFERMETER_MPI": "off"} | dict(os.environ)
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output,
        subprocess.Popen(
            [program(), *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        assert process.stderr is not None
        try:
            for line in process.stderr:
                if line.startswith(("error: ", "gate failed: ")):
                    errors.append(line.removeprefix("error: ").rstrip())
                elif echo:
                    sys.stderr.write(line)
            process.wait()
        except BaseException:
            _stop(process)
            raise
        output.seek(0)
        return process.returncode, output.read(), "\n".join(errors)


def _stop(process: "subprocess.Popen[str]") -> None:
    process.send_signal(signal.SIGINT)  # In a notebook, only this process was signalled.
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=30)
    finally:
        process.kill()


def output_of(arguments: Sequence[str]) -> str:
    status, output, errors = call(arguments)
    if status != 0:
        raise (InputError if status == _BAD_INPUT else Error)(errors or f"exit status {status}")
    return output
