"""Compares functions in this process, with the program's own scheduler and timed loop."""

import ctypes
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from . import _options, _program
from ._answers import Answer, fresh
from ._errors import InputError, MeasurementError
from ._result import Result


def _current_gpu() -> str:
    """Finds the GPU that this thread has used, through whatever library."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return "cpu"
    ordinal = ctypes.c_int()
    return f"cuda:{ordinal.value}" if driver.cuCtxGetDevice(ctypes.byref(ordinal)) == 0 else "cpu"


def _versions() -> dict[str, str]:
    names = (name for name in ("torch", "triton", "numpy", "cupy", "jax") if name in sys.modules)
    versions = {name: str(getattr(sys.modules[name], "__version__", "")) for name in names}
    return versions | {"python": sys.version.split()[0]}


def race(
    contenders: Mapping[str, Callable[..., Any]],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: str = "auto",
    timing: Literal["compute", "pipelined"] = "compute",
    items: int = 1,
    warmup: int | None = None,
    iterations: int | None = None,
    max_time: float | str | None = None,
    ci_width: float | str | None = None,
    statistic: Literal["median", "mean"] = "median",
    threshold: float | str | None = None,
    tolerance: float | None = None,
    agree: str | None = None,
    min_agreement: float | str | None = None,
    order_seed: int | None = None,
    fail_if_slower: float | str | None = None,
    fail_if_inconclusive: bool = False,
    require_agreement: bool = False,
    limits: str | Iterable[str] = (),
    check: bool = True,
) -> Result:
    """Calls each function with `args` in short turns, and compares the others with the first.

    The options are those of `infermeter run`; `items` is the batch size. On a GPU, a call lasts
    until its work is done. What a function raises passes through, and so does Ctrl-C.
    """
    if not isinstance(contenders, Mapping) or not all(map(callable, contenders.values())):
        raise TypeError('contenders must map names to functions, as in {"old": f, "new": g}')
    if not isinstance(args, tuple | list):
        raise TypeError("args must be a tuple, as in args=(x,)")
    if len({str(name) for name in contenders}) != len(contenders) or not contenders:
        raise InputError("a race needs at least one contender, and each needs its own name")
    kwargs = kwargs or {}
    # Each is given copies, so that one that overwrites its input does not change the next one's.
    answers = [
        Answer(
            str(name),
            function(*map(fresh, args), **{key: fresh(value) for key, value in kwargs.items()}),
            args,
        )
        for name, function in contenders.items()
    ]
    options = {
        "device": _current_gpu() if device == "auto" else device,
        "timing": timing,
        "items": items,
        "warmup": warmup,
        "iterations": iterations,
        "max_time": max_time,
        "ci_width": ci_width,
        "statistic": statistic,
        "threshold": threshold,
        "tolerance": tolerance,
        "agree": agree,
        "min_agreement": min_agreement,
        "python": sys.executable,
        "order_seed": order_seed,
        "fail_if_slower": fail_if_slower,
        "fail_if_inconclusive": fail_if_inconclusive,
        "require_agreement": require_agreement,
        "limits": limits,
    }
    functions = [
        {"name": str(name), "outputs": answer.outputs.documents, "precision": answer.precision}
        for name, answer in zip(contenders, answers, strict=True)
    ]
    request = {"flags": _options.flags(options), "versions": _versions(), "functions": functions}
    calls = [functools.partial(function, *args, **kwargs) for function in contenders.values()]

    # PyDLL keeps the GIL, and raises the error that a function left set.
    entry = ctypes.PyDLL(str(_program.library())).infermeter_race
    entry.restype = ctypes.c_char_p
    addresses = (ctypes.c_void_p * len(calls))(*map(id, calls))
    result = Result(entry(json.dumps(request).encode(), addresses).decode())
    if "error" in result.data:
        raise (InputError if result.data["cause"] == "input" else MeasurementError)(
            result.data["error"]
        )
    return result.check() if check else result
