"""Is B really faster than A, by how much, and is its answer still right?

`race` compares functions in this process. `run`, `tune`, `ops`, `load` and `suite` are the commands
of the same names, and `read` opens a saved result.
"""

from ._commands import load, ops, read, run, suite, tune
from ._errors import Error, GateError, InputError, MeasurementError
from ._race import race
from ._result import Accuracy, Comparison, Result

__all__ = [
    "Accuracy",
    "Comparison",
    "Error",
    "GateError",
    "InputError",
    "MeasurementError",
    "Result",
    "load",
    "ops",
    "race",
    "read",
    "run",
    "suite",
    "tune",
]
