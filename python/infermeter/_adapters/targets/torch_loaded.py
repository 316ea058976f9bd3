"""Holds what loading any kind of PyTorch target gives."""

import dataclasses
from collections.abc import Callable
from typing import Any

from ..bridge import Document


@dataclasses.dataclass
class Loaded:
    model: Any
    example: tuple[tuple[Any, ...], dict[str, Any]] | None = None
    axes: list[list[Document]] | None = None
    """Each tensor input has a list, in order, if the model declares its axes."""
    method: str = ""
    constants: dict[str, Any] = dataclasses.field(default_factory=dict)
    """These are the arguments of `method`."""
    input_names: list[str] = dataclasses.field(default_factory=list)
    """These name the example's positional arguments, in place of the model's own names."""
    draw: Callable[[int], tuple[Any, ...]] | None = None
    """Given a seed, this returns other positional arguments like the example's."""
    precompiled: bool = False
    inputs: dict[str, Document] = dataclasses.field(default_factory=dict)
    """These describe, by name, the parameters that must be given. Any others are optional."""
    configuration: str = ""
    """This is what decides the model besides its code and its weights."""
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
