"""Turns this interpreter into a worker: `python _worker.py LIBRARY`."""

import ctypes
import importlib.util
import os
import sys


def main() -> None:
    # Our package is loaded by its path, so that the environment needs no copy and sees no others.
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != here]
    spec = importlib.util.spec_from_file_location("infermeter", os.path.join(here, "__init__.py"))
    assert spec is not None
    sys.modules["infermeter"] = importlib.util.module_from_spec(spec)
    # PyDLL keeps the GIL, which the timed loop needs to call back.
    status = ctypes.PyDLL(sys.argv.pop()).infermeter_serve()
    # Threads that a model started must not keep the process alive.
    os._exit(status)


if __name__ == "__main__":
    main()
