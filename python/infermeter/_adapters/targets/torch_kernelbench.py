"""Loads a file in KernelBench's form.

A problem defines `Model`, `get_init_inputs()` and `get_inputs()`, and a solution `ModelNew`.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .. import user_code
from ..bridge import InputError
from ..settings import family
from .torch_loaded import Loaded


def _to_cpu(value: Any) -> Any:
    names_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return "cpu" if names_gpu else value


class _StayOnCpu(TorchFunctionMode):
    """Keeps tensors on the CPU where code sends them to the GPU by name."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to:
            args = tuple(map(_to_cpu, args))
        return func(*args, **{key: _to_cpu(value) for key, value in (kwargs or {}).items()})


def load_kernelbench(
    path: str,
    settings: dict[str, str],
    device: torch.device,
    seed: int,
    seed_all: Callable[[int], None],
) -> Loaded:
    """The problem alone gives the inputs, so that a solution cannot choose easier ones."""
    problem_path = settings.get("problem", path)
    placing = _StayOnCpu() if device.type == "cpu" else contextlib.nullcontext()
    seed_all(seed)
    with placing:
        problem = user_code.import_source(problem_path)
    if not hasattr(problem, "get_inputs"):
        raise InputError(
            f"'{problem_path}' has no get_inputs(). Name a KernelBench problem before its "
            f"solutions, or say what to measure, as in {problem_path}:MyModel"
        )
    get_inputs = problem.get_inputs

    def draw(number: int) -> tuple[Any, ...]:
        seed_all(number)
        with _StayOnCpu():
            inputs = get_inputs()
        return tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)

    example = draw(seed)
    with placing:
        seed_all(seed)
        arguments: Any = getattr(problem, "get_init_inputs", list)()
        module = problem if path == problem_path else user_code.import_source(path)

    names = ("ModelNew", "Model") if "problem" in settings else ("Model", "ModelNew")
    name = next((name for name in names if hasattr(module, name)), names[0])
    model_class = user_code.follow(module, name, f"'{path}'")
    options = family(settings, "init.")
    user_code.check_keywords(model_class, options, "init.")
    with placing:
        seed_all(seed)
        model = model_class(*arguments, **options)

    # Inputs are matched by name across contenders, and a solution may call them otherwise.
    forward = getattr(getattr(problem, "Model", model_class), "forward", model)
    known = (user_code.parameters(forward) or [])[1:]
    input_names = [parameter.name for parameter in known]
    return Loaded(model, (example, {}), input_names=input_names, draw=draw)
