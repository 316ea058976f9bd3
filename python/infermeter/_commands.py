"""Offers the measuring commands as functions.

Keyword arguments are the command's flags, with underscores for dashes: `batch=[1, 8]`,
`vary={"backend": ["torch", "onnxruntime"]}`, `shape=(1, 3, 224, 224)`, `max_time="5s"`,
`fail_if_slower=0.02`, `limits="p95<20ms"` (for `--assert`), `output="report.html"`.

They raise `InputError` for bad input. A row that fails raises `MeasurementError` and a gate
`GateError`, each with the result, unless `check` is false.
"""

import errno
import os
import tempfile
from collections.abc import Iterable
from typing import Any

from . import _options, _program
from ._errors import Error, InputError, MeasurementError
from ._result import Result

Target = str | os.PathLike[str]


def _measure(
    command: str, targets: Iterable[Target], check: bool, options: dict[str, Any]
) -> Result:
    flags = _options.flags(options, reads_json=command == "load")
    for target in targets:
        if not isinstance(target, str | os.PathLike):
            raise TypeError(
                f"a target is a path or a name, not a {type(target).__name__}; see race"
            )
    with tempfile.TemporaryDirectory() as folder:
        saved = os.path.join(folder, "result.json")
        flags.setdefault("--output", []).append(saved)
        arguments = [command, *_options.words(flags), "--", *(os.fspath(one) for one in targets)]
        status, _, errors = _program.call(arguments, echo="--verbose" in flags)
        result = read(saved) if os.path.exists(saved) else None
    if status == 130:
        raise KeyboardInterrupt
    if status == 2:
        raise InputError(errors)
    if result is None or status < 0:
        raise Error(errors or f"infermeter ended with status {status}", result)
    if check:
        result.check()
        if status != 0:
            raise MeasurementError(errors, result)
    return result


def run(*targets: Target, check: bool = True, **options: Any) -> Result:
    """Compares models, each in a process of its own. The first contender is the baseline."""
    return _measure("run", targets, check, options)


def tune(target: Target, *, check: bool = True, **options: Any) -> Result:
    """Finds the fastest set-up of a model that is still right. `Result.winner` has its keys."""
    return _measure("tune", (target,), check, options)


def ops(*, check: bool = True, **options: Any) -> Result:
    """Measures what basic operations cost on this GPU or CPU."""
    return _measure("ops", (), check, options)


def load(*urls: str, check: bool = True, **options: Any) -> Result:
    """Compares servers or their settings. To be able to resume, give a JSON file as `output`."""
    return _measure("load", urls, check, options)


def suite(path: Target, *, check: bool = True, **options: Any) -> Result:
    """Measures the entries of a suite file. It is saved only to `output`, not to the file's own."""
    return _measure("suite", (path,), check, options)


def read(path: Target) -> Result:
    """Opens a saved result of any released version."""
    if not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    with tempfile.TemporaryDirectory() as folder:
        current = os.path.join(folder, "result.json")
        _program.output_of(["report", "-o", current, "--", os.fspath(path)])
        with open(current, encoding="utf-8") as file:
            return Result(file.read())
