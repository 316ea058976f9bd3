"""Loads the model beside this file: `outputs = load()(*tensors)`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).parent
KEPT = json.loads((HERE / "settings.json").read_text(encoding="utf-8"))
TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


def _placed(tensor: torch.Tensor) -> torch.Tensor:
    keys = KEPT["settings"]
    dtype = TYPES.get(keys.get("dtype")) if tensor.is_floating_point() else None
    last = keys.get("layout") == "channels_last" and tensor.dim() == 4
    layout = torch.channels_last if last else torch.contiguous_format
    return tensor.to(KEPT["device"], dtype, copy=True, memory_format=layout)


def load() -> Callable[..., Any]:
    keys = KEPT["settings"]
    torch.set_num_threads(int(keys.get("threads", torch.get_num_threads())))
    if keys.get("dtype") in ("fp32", "tf32"):
        allowed = keys["dtype"] == "tf32"
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed
    model: Any = torch.export.load(HERE / KEPT["model"]).module()
    if keys.get("compile", "off") != "off":
        model = torch.compile(model, mode=keys["compile"])
    captured: list[Any] = []

    def call(*tensors: torch.Tensor) -> Any:
        inputs = list(map(_placed, tensors))
        if keys.get("cuda_graph") != "on":
            return model(*inputs)
        if not captured:
            for _ in range(3):  # Compiling and autotuning cannot be captured.
                model(*inputs)
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                captured.extend((graph, inputs, model(*inputs)))
        graph, buffers, outputs = captured
        for buffer, tensor in zip(buffers, inputs, strict=True):
            buffer.copy_(tensor)
        graph.replay()
        return outputs  # The next call overwrites them.

    without_gradients: Callable[..., Any] = torch.no_grad()(call)
    return without_gradients
