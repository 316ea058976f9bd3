"""Takes a function's result apart, however it is nested."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

Path = tuple[str, ...]
"""Each step is one character for the kind of container, and then the index or the key."""


def holds_numbers(value: Any) -> bool:
    dtype = getattr(value, "dtype", None)
    if hasattr(dtype, "is_floating_point"):  # PyTorch's types have this.
        return True
    return isinstance(value, int | float) or getattr(dtype, "kind", "O") in "biufc"


def name_of(path: Path) -> str:
    return ".".join(step[1:] for step in path) or "output"


def children(value: Any) -> list[tuple[str, Any]] | None:
    """Lists the parts of a container, each with the step to it. Other values give None."""
    if isinstance(value, Mapping):
        return [(f"{{{key}", child) for key, child in value.items()]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return [(f".{key}", child) for key, child in zip(value._fields, value, strict=True)]
    if isinstance(value, tuple | list | collections.deque):
        return [(f"[{index}", child) for index, child in enumerate(value)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(f".{f.name}", getattr(value, f.name)) for f in dataclasses.fields(value)]
    return None


def walk(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields each value that has no parts, with its path. Empty containers are among them."""
    parts = children(value)
    if not parts:
        yield path, value
    for step, child in parts or ():
        yield from walk(child, (*path, step))
