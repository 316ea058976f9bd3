"""Turns what a raced function returned into outputs that the C++ side can compare."""

from collections.abc import Iterable
from typing import Any

from ._adapters.outputs import Outputs, unfinished_work
from ._adapters.trees import walk
from ._errors import InputError

_LOWEST_FIRST = {"bfloat16": "bf16", "float16": "fp16", "float32": "fp32", "float64": "fp64"}


def fresh(value: Any) -> Any:
    """Copies an array or a tensor in the same layout, and returns anything else as it is."""
    if not hasattr(value, "dtype") or not hasattr(value, "shape"):
        return value
    if hasattr(value, "clone"):
        return value.detach().clone().requires_grad_(value.requires_grad)
    return value.copy(order="K") if hasattr(value, "flags") else value


class Answer:
    """Holds a call's outputs, and the lowest precision among them and its `inputs`."""

    def __init__(self, name: str, value: Any, inputs: Iterable[Any]) -> None:
        if problem := unfinished_work(value):
            raise InputError(f"'{name}' {problem}")
        self.outputs = Outputs(value)
        leaves = (*inputs, *(leaf for _, leaf in walk(value)))
        types = {str(getattr(leaf, "dtype", "")).rpartition(".")[2] for leaf in leaves}
        self.precision = next((ours for name, ours in _LOWEST_FIRST.items() if name in types), None)
