"""Loads TensorRT's Python package, with its log and its plugins."""

import collections
import ctypes
import importlib
import importlib.util
import os
import sys
from typing import Any

from .bridge import InputError

_KEPT_MESSAGES = 20

# A bare folder of that name has no origin, and is no package to the probe either.
IS_RTX = getattr(importlib.util.find_spec("tensorrt"), "origin", None) is None
try:
    trt: Any = importlib.import_module("tensorrt_rtx" if IS_RTX else "tensorrt")
except (ImportError, OSError) as error:
    raise InputError(f"TensorRT cannot be imported: {error}") from error

VERSION: str = trt.__version__
NAME = f"TensorRT for RTX {VERSION}" if IS_RTX else f"TensorRT {VERSION}"
_RELEASE = tuple(int(part) for part in VERSION.split(".")[:2])
# TensorRT for RTX counts from 1, but starts from the API of TensorRT 10.
BEFORE_10 = not IS_RTX and _RELEASE < (10, 0)
if BEFORE_10 and _RELEASE < (8, 6):
    raise InputError(f"{NAME} is too old: 8.6 or later is needed")


class Log(trt.ILogger):
    """Keeps the complaints, since TensorRT's calls report a failure only as None or False."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []
        self.warnings: collections.deque[str] = collections.deque(maxlen=_KEPT_MESSAGES)

    def log(self, severity: Any, message: str) -> None:
        if int(severity) > int(trt.ILogger.Severity.WARNING):
            return
        print(f"TensorRT: {message}", file=sys.stderr)
        line = " ".join(message.split())[:600]
        if severity == trt.ILogger.Severity.WARNING:
            self.warnings.append(line)
        elif len(self.errors) < _KEPT_MESSAGES:
            self.errors.append(line)

    def reason(self) -> str:
        """Returns the first errors, which the later ones follow from."""
        return " ".join(self.errors[:2]) or "it gives no reason"


# TensorRT keeps the first logger that it is given for the life of the process.
log = Log()


def load_plugins(settings: dict[str, str], registry: Any) -> None:
    """Loads the standard plugins, then the libraries that the key `plugins` lists."""
    trt.init_libnvinfer_plugins(log, "")
    for item in settings.get("plugins", "").strip("[]").split(","):
        if not (path := item.strip("'\" ")):
            continue
        # A bare name that is no file here is left to the loader's search.
        if os.path.exists(path):
            path = os.path.abspath(path)
        try:
            library = ctypes.CDLL(path, os.RTLD_GLOBAL)
        except OSError as error:
            raise InputError(f"plugins: cannot load '{path}': {error}") from error
        # Other libraries register their plugins as they are loaded.
        if hasattr(library, "getCreators") or hasattr(library, "getPluginCreators"):
            registry.load_library(path)
