"""Reads the tensors that pass between the modules of a PyTorch model."""

import collections
import contextlib
import functools
import math
from typing import Any

import torch

from .bridge import Document
from .torch_calls import Call
from .torch_layer_names import ENTERING, inner_modules
from .torch_tensors import Exports, leaves

_LEAST_SAMPLED = 8192


def _sampling_step(count: int) -> int:
    """It must be that of model/layer_output.cpp."""
    step = max(count // _LEAST_SAMPLED, 1)
    while step > 1 and math.gcd(step, count) != 1:
        step += 1
    return step


def _sum_up(tensor: torch.Tensor, exports: Exports) -> Document:
    values = tensor.detach().flatten().float()
    return {
        "shape": list(tensor.shape),
        "sample": exports.add("", values[:: _sampling_step(len(values))].clone()),
        "peak": float(values.nan_to_num(0, 0, 0).abs().max()),
        "nans": int(values.isnan().sum()),
        "infinities": int(values.isinf().sum()),
    }


def read_layers(call: Call, model: Any, only: str, exports: Exports) -> list[Document]:
    """Sums up each module's only input and only output, or just the one with the key `only`."""
    outputs: list[Document] = []
    uses: collections.Counter[str] = collections.Counter()
    callers: list[str] = []
    last: list[Any] = [None, None]

    def read(key: str, layer: str, value: Any) -> None:
        tensors = [tensor for _, tensor in leaves(value) if tensor.is_floating_point()]
        if len(tensors) != 1 or tensors[0].layout != torch.strided or tensors[0].is_nested:
            return
        (tensor,) = tensors
        # A tensor that has only been passed on was read when it was made.
        version = None if tensor.is_inference() else tensor._version
        is_passed_on = tensor is last[0] and version == last[1] and key.startswith(ENTERING)
        last[:] = tensor, version
        uses[key] += 1
        key += f" #{uses[key]}" * (uses[key] > 1)
        if tensor.numel() and not is_passed_on and only in ("", key):
            outputs.append({"key": key, "layer": layer, **_sum_up(tensor, exports)})

    def enter(path: str, _: Any, args: Any, kwargs: Any) -> None:
        read(ENTERING + path, callers[-1] if callers else f"(before {path})", (args, kwargs))
        callers.append(path)

    def leave(path: str, _: Any, __: Any, result: Any) -> None:
        callers.pop()
        read(path, path, result)

    with contextlib.ExitStack() as hooks:
        for path, module in inner_modules(model):
            before, after = functools.partial(enter, path), functools.partial(leave, path)
            hooks.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(after))
        call()
    return outputs
