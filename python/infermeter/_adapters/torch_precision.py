"""Finds the lowest precision in which a PyTorch model computes."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .torch_calls import Call
from .torch_tensors import DTYPE_NAMES, leaves

HALVES = {torch.float16, torch.bfloat16}

_LOWEST_FIRST = ("fp8e5m2", "fp8e4m3", "bf16", "fp16", "fp32", "fp64")
_ROUNDING_OF_FP32 = 2e-5


def lowest_type(model: Any, types: Iterable[torch.dtype]) -> str | None:
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    if any(".quantized" in type(module).__module__ for module in modules):
        return "int8"
    used = {DTYPE_NAMES.get(dtype) for dtype in types}
    return next((name for name in _LOWEST_FIRST if name in used), None)


def tf32_is_allowed(device: torch.device) -> tuple[bool, bool]:
    """Answers for matrix products, and for convolutions."""
    if device.type != "cuda" or torch.cuda.get_device_capability()[0] < 8:
        return False, False
    if os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        return False, False
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    try:
        return matmul.allow_tf32, cudnn.allow_tf32
    except RuntimeError:  # The model set the newer flags, so the older are unreadable.
        return matmul.fp32_precision == "tf32", cudnn.conv.fp32_precision == "tf32"


def tf32_by_weights(
    model: Any, weights: list[torch.Tensor], device: torch.device, dtype: str | None
) -> bool | None:
    """Tells whether an fp32 model computes in TF32, or gives None if only calling it can show."""
    matmul, convolution = tf32_is_allowed(device)
    if not (matmul or convolution):
        return False
    if matmul and (weights or dtype == "tf32"):
        return True
    if not weights:
        return None
    recurrent = any(isinstance(part, torch.nn.RNNBase) for part in model.modules())
    return recurrent or any(tensor.dim() > 2 for tensor in weights)


@contextlib.contextmanager
def _without_tf32() -> Iterator[None]:
    """Turns TF32 off for matrix products and convolutions, through the interface that is in use."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    with contextlib.ExitStack() as restoring:
        try:
            in_products, in_convolutions = matmul.allow_tf32, cudnn.allow_tf32
        except RuntimeError:  # The model set the newer flags, so the older are unreadable.
            for owner in (matmul, cudnn.conv):
                restoring.callback(setattr, owner, "fp32_precision", owner.fp32_precision)
                owner.fp32_precision = "ieee"
        else:
            restoring.callback(setattr, cudnn, "allow_tf32", in_convolutions)
            cudnn.allow_tf32 = False
            if in_products:
                restoring.callback(setattr, matmul, "allow_tf32", True)
                matmul.allow_tf32 = False
        yield


def tf32_changes_the_answer(seeded_call: Call) -> bool:
    """Calls the model with and without TF32, since it may hide its use anywhere."""

    def answer(tf32: bool) -> list[torch.Tensor]:
        with contextlib.nullcontext() if tf32 else _without_tf32():
            result = seeded_call()
        torch.cuda.synchronize()
        dense = (x for _, x in leaves(result) if x.layout == torch.strided and not x.is_nested)
        return [x.to("cpu", torch.float32, copy=True) for x in dense if x.is_floating_point()]

    def distance(one: list[torch.Tensor], other: list[torch.Tensor]) -> float:
        pairs = ((a, b) for a, b in zip(one, other, strict=False) if a.shape == b.shape)
        errors = (
            (a - b).nan_to_num(0, 0, 0).norm() / a.nan_to_num(0, 0, 0).norm() for a, b in pairs
        )
        return max((float(error.nan_to_num(0)) for error in errors), default=0)

    usual = answer(True)
    change = distance(usual, answer(False))
    return change > _ROUNDING_OF_FP32 and change > 4 * distance(usual, answer(True))
