"""Holds what loading any kind of PyTorch target gives."""

import dataclasses
from typing import Any

from .bridge import Document


@dataclasses.dataclass
class Loaded:
    model: Any
    example: tuple[tuple[Any, ...], dict[str, Any]] | None = None
    axes: list[list[Document]] | None = None
    """Each tensor input has a list, in order, if the model declares its axes."""
    inputs: dict[str, Document] = dataclasses.field(default_factory=dict)
    """These describe, by name, the parameters that must be given. Any others are optional."""
    method: str = ""
    constants: dict[str, Any] = dataclasses.field(default_factory=dict)
    """These are the arguments of `method`."""
    precompiled: bool = False
    configuration: str = ""
    """This is what decides the model besides its code and its weights."""
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
