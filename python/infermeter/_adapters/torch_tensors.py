"""Passes tensors between PyTorch and the C++ side, which share them by address."""

import ctypes
from collections.abc import Iterator
from typing import Any

import torch

from .bridge import Document, InputError
from .trees import holds_numbers, name_of, walk

_NAMES = {
    "fp64": "float64",
    "fp32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp8e4m3": "float8_e4m3fn",
    "fp8e4m3fnuz": "float8_e4m3fnuz",
    "fp8e5m2": "float8_e5m2",
    "fp8e5m2fnuz": "float8_e5m2fnuz",
    **{name: name for name in ("bool", "complex64", "complex128")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
DTYPES = {ours: getattr(torch, name) for ours, name in _NAMES.items() if hasattr(torch, name)}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def view(document: Document) -> torch.Tensor:
    """Returns the C++ side's tensor, without a copy."""
    info, (address, size) = document["info"], document["data"]
    if info["dtype"] not in DTYPES:
        raise InputError(f"PyTorch has no type {info['dtype']} for input '{info['name']}'")
    dtype = DTYPES[info["dtype"]]
    if size == 0:
        return torch.empty(info["shape"], dtype=dtype)
    memory = (ctypes.c_char * size).from_address(address)
    return torch.frombuffer(memory, dtype=dtype).reshape(info["shape"])


def name_of_type(tensor: torch.Tensor, name: str) -> str:
    if tensor.dtype not in DTYPE_NAMES:
        raise InputError(
            f"'{name or 'a tensor'}' has the type {tensor.dtype}, which infermeter lacks; use one "
            "such as float32 at the model's inputs and outputs, and convert it inside the model"
        )
    return DTYPE_NAMES[tensor.dtype]


class Exports:
    """Describes tensors to the C++ side, and keeps them alive until it has read them."""

    def __init__(self) -> None:
        self._alive: list[torch.Tensor] = []

    def clear(self) -> None:
        self._alive.clear()

    def add(self, name: str, tensor: torch.Tensor) -> Document:
        tensor = tensor.detach()
        if tensor.is_quantized:
            tensor = tensor.dequantize()
        if tensor.is_nested:
            tensor = tensor.to_padded_tensor(0)
        dtype = name_of_type(tensor, name)
        tensor = tensor.to_dense().resolve_conj().resolve_neg().cpu().contiguous()
        self._alive.append(tensor)
        return {
            "info": {"name": name, "dtype": dtype, "shape": list(tensor.shape)},
            "data": [tensor.data_ptr(), tensor.numel() * tensor.element_size()],
        }


def leaves(value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Lists the tensors in a result, with their paths. Numbers and arrays count."""
    # This is the usual case, which end-to-end timing meets in each call.
    if isinstance(value, torch.Tensor):
        yield "output", value
        return
    for path, leaf in walk(value):
        if isinstance(leaf, torch.Tensor):
            yield name_of(path), leaf
        elif holds_numbers(leaf) and (isinstance(leaf, int | float) or hasattr(leaf, "copy")):
            yield name_of(path), torch.tensor(leaf.copy() if hasattr(leaf, "copy") else leaf)
