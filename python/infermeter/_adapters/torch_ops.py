"""Runs the operator suite through PyTorch, on matrices that the C++ side owns and checks."""

import functools
import types
from typing import Any

import torch
from torch.nn import functional

from .bridge import Document
from .torch_calls import Call, use_stream
from .torch_tensors import DTYPES, view


class Adapter:
    def __init__(self, spec: Document) -> None:
        self._settings: dict[str, str] = spec["settings"]
        self._dtype = DTYPES[self._settings["dtype"]]
        self._device = torch.device("cpu")
        self._out: torch.Tensor | None = None
        self.call: Call = object
        torch.manual_seed(spec["seed"])
        torch.set_grad_enabled(False)

    def use_gpu(self, ordinal: int, stream: int) -> None:
        self._device = use_stream(ordinal, stream)

    def load(self) -> Document:
        if "threads" in self._settings:
            torch.set_num_threads(int(self._settings["threads"]))
        return {"versions": {"torch": str(torch.__version__)}}

    def unbind(self) -> None:
        self.call, self._out = object, None
        if self._device.type == "cuda":
            torch.cuda.empty_cache()

    def _matrix(self, address: int, dim: int, on_gpu: bool) -> Any:
        size = dim * dim * self._dtype.itemsize
        if address == 0:
            return None
        if not on_gpu:
            info = {"dtype": self._settings["dtype"], "shape": [dim, dim]}
            return view({"info": info, "data": [address, size]})
        # The interface has no name for bf16, so the memory is taken as bytes.
        interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
        memory = types.SimpleNamespace(__cuda_array_interface__=interface)
        return torch.as_tensor(memory, device=self._device).view(self._dtype).view(dim, dim)

    def bind(self, workload: Document) -> None:
        params, partial = workload["params"], functools.partial
        dim, on_gpu = params["dim"], self._device.type == "cuda"
        a, b, self._out = (self._matrix(params[name], dim, on_gpu) for name in ("a", "b", "out"))
        pinned = self._matrix(params["pinned"], dim, on_gpu=False)
        tensor = torch.Tensor
        self.call = {
            "rand_pinned": partial(tensor.uniform_, pinned),
            "rand_device": partial(torch.rand, dim, dim, dtype=self._dtype, device=self._device),
            "alloc_pinned": partial(torch.empty, dim, dim, dtype=self._dtype, pin_memory=True),
            "h2d": partial(tensor.to, pinned, self._device, non_blocking=True),
            "silu": partial(functional.silu, a),
            "sigmoid": partial(torch.sigmoid, a),
            "matmul": partial(torch.matmul, a, b),
            "normalize": partial(functional.normalize, a, p=2.0, dim=1, eps=1e-12),
            "d2h": partial(tensor.copy_, pinned, a, non_blocking=True),
            "copy": partial(tensor.copy_, self._out, a),
        }[params["op"]]

    def first_call(self) -> None:
        self.call()

    def outputs(self) -> list[Document]:
        """Leaves one more call's result where the C++ side looks for it."""
        result = self.call()
        if self._out is not None:
            self._out.copy_(result)
        return []

    def status(self) -> Document:
        return {"details": {"version": str(torch.__version__), "threads": torch.get_num_threads()}}
