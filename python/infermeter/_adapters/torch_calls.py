"""These wrappers turn a bound PyTorch call into the one that is timed."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from .bridge import InputError, summarize
from .torch_tensors import leaves

Call = Callable[[], Any]

_CALLS_BEFORE_CAPTURE = 3


def use_stream(ordinal: int, stream: int) -> torch.device:
    """Puts PyTorch's work on the worker's stream, where the timed loop records its events."""
    device = torch.device("cuda", ordinal)
    torch.cuda.set_device(device)
    torch.cuda.set_stream(torch.cuda.ExternalStream(stream, device))
    return device


@contextlib.contextmanager
def convolving_in_tf32(allowed: bool) -> Iterator[None]:
    """Sets cuDNN's flag, which must be on beforehand, through the interface that is in use."""
    cudnn = torch.backends.cudnn
    off: bool | str
    try:
        owner, flag, on, off = cudnn, "allow_tf32", cudnn.allow_tf32, False
    except RuntimeError:  # The model set the newer flags, so the older are unreadable.
        owner, flag, on, off = cudnn.conv, "fp32_precision", "tf32", "ieee"
    setattr(owner, flag, on if allowed else off)
    try:
        yield
    finally:
        setattr(owner, flag, on)


def capture_graph(call: Call, prepare: Call) -> tuple[Call, Any]:
    """Returns a function that replays `call` as a CUDA graph, and the result that it overwrites."""
    # Lazy set-up and autotuning must be over, since they cannot be captured.
    for _ in range(_CALLS_BEFORE_CAPTURE):
        prepare()
        call()
    graph = torch.cuda.CUDAGraph()
    prepare()
    try:
        with torch.cuda.graph(graph):
            result = call()
    except torch.cuda.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise InputError(
            "cuda_graph=on cannot capture this model, which must not wait for the GPU or read "
            f"values back: {summarize(error.__context__ or error)}"
        ) from error
    prepare()
    graph.replay()  # It shows what the graph does to its inputs.
    return graph.replay, result


def with_copies(call: Call, sources: Sequence[tuple[torch.Tensor, torch.Tensor]]) -> Call:
    """Wraps `call` to go from pinned host memory to pinned host memory.

    Each source is an input on the device, and the pinned tensor that is copied to it.
    """
    landings: dict[str, torch.Tensor] = {}

    def call_with_copies() -> Any:
        for tensor, pinned in sources:
            tensor.copy_(pinned, non_blocking=True)
        result = call()
        for name, tensor in leaves(result):
            landing = landings.get(name)
            if landing is None or landing.shape != tensor.shape:
                landing = landings[name] = torch.empty_like(tensor, device="cpu", pin_memory=True)
            landing.copy_(tensor, non_blocking=True)
        return result

    return call_with_copies
