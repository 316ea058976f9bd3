"""The C++ side calls these functions. Arguments and results are JSON text."""

import importlib
import json
import os
import re
import traceback
from collections.abc import Callable
from typing import Any

from . import revision

Document = dict[str, Any]

_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|bad_alloc|ALLOC_FAILED", re.I)

_adapter: Any = None


class InputError(Exception):
    """The user's target, key or input is at fault, and the message says how."""


def handle(method: str, arguments: str) -> str:
    global _adapter
    values = json.loads(arguments)
    if method == "start":
        module, spec = values
        revision.follow_key(spec)
        _adapter = importlib.import_module(f"{__package__}.{module}").Adapter(spec)
        return "null"
    return json.dumps(getattr(_adapter, method)(*values))


def timed_callable() -> Callable[[], object]:
    call: Callable[[], object] = _adapter.call
    return call


def keep(result: object) -> None:
    _adapter.kept = result


def summarize(error: BaseException) -> str:
    """Describes the exception in a line or two, with the last place in the user's own code."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    # TorchScript puts its own traceback first and the cause last.
    text = lines[-1] if lines and "TorchScript interpreter" in lines[0] else " ".join(lines[:2])
    summary = f"{type(error).__name__}: {text[:500]}" if text else type(error).__name__
    here = os.path.dirname(__file__)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if (
            not re.search(r"^<|-packages/|/lib/python3", frame.filename)
            and here not in frame.filename
        ):
            return f"{summary} ({os.path.basename(frame.filename)}, line {frame.lineno})"
    return summary


def explain(error: BaseException) -> str:
    traceback.print_exception(error)
    if isinstance(error, InputError):
        cause, message = "input", str(error)
    elif isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        cause, message = "memory", f"out of memory: {summarize(error)}"
    else:
        cause, message = "runtime", summarize(error)
    return json.dumps({"cause": cause, "message": message.encode(errors="replace").decode()})
