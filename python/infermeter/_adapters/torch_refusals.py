"""Explains an error of a PyTorch model's first call, if the inputs are its likely cause."""

import contextlib
import re
from collections.abc import Iterator

import torch

from .bridge import InputError, summarize
from .torch_tensors import DTYPE_NAMES

_INPUT_ERRORS = (RuntimeError, ValueError, TypeError, IndexError, AssertionError, AttributeError)
_ABOUT_INPUTS = re.compile(
    r"shape|size|dimension|channels|dtype|scalar type|indices|Input (height|width|type)|"
    r"Guard failed|Expected input|unmatched dim|dim value|positional argument|keyword argument",
)


def _explanation(error: Exception, given: dict[str, torch.Tensor], left_out: list[str]) -> str:
    named = [name for name in left_out if re.search(rf"\b{name}\b", str(error))]
    if named or (left_out and "NoneType" in str(error)):
        names = named or left_out
        return (
            f"the model failed without its optional input {' or '.join(names[:5])}; if it "
            f"needs that, add --shape {names[0]}=SHAPE or --input {names[0]}=file.npy"
        )
    if isinstance(error, AttributeError) or not _ABOUT_INPUTS.search(str(error)):
        return ""
    shapes = ", ".join(
        f"{name}={'x'.join(map(str, t.shape)) or 'scalar'}:{DTYPE_NAMES[t.dtype]}"
        for name, t in given.items()
    )
    return f"the model refused its input ({shapes}); check --shape"


@contextlib.contextmanager
def explaining_refusal(given: dict[str, torch.Tensor], left_out: list[str]) -> Iterator[None]:
    """Takes the inputs that the model gets, and the names of the optional ones that it does not."""
    try:
        yield
    except _INPUT_ERRORS as error:
        if "memory" in str(error) or not (explanation := _explanation(error, given, left_out)):
            raise
        raise InputError(f"{explanation}. {summarize(error)}") from error
