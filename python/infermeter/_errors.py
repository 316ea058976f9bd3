"""The Python API raises one of these classes for each exit status of the program."""

from typing import Any


class Error(Exception):
    """`result` is the `Result` of what was measured all the same, or None if nothing was."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class InputError(Error, ValueError):
    """An option, a target or a file is at fault."""


class MeasurementError(Error, RuntimeError):
    """Something could not be measured."""


class GateError(Error, AssertionError):
    """A gate failed."""
