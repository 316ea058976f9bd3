"""Turns this interpreter into a worker: `python _worker.py LIBRARY`.

With two more arguments, a zoo and a mode of `compile`, it becomes the parent of such workers.
"""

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
    _, library, *imports = sys.argv
    del sys.argv[1:]
    # PyDLL keeps the GIL, which the timed loop needs to call back.
    serve = ctypes.PyDLL(library).infermeter_serve
    if imports:
        importlib.import_module("infermeter._fork_parent").become_worker(*imports)
    status = serve()
    # Threads that a model started must not keep the process alive.
    os._exit(status)


if __name__ == "__main__":
    main()
