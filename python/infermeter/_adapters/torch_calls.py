"""These wrappers turn a bound PyTorch call into the one that is timed."""

from collections.abc import Callable, Sequence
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


def with_copies(
    call: Call,
    sources: Sequence[tuple[torch.Tensor, torch.Tensor]],
    landings: dict[str, torch.Tensor],
) -> Call:
    """Wraps `call` to go from pinned host memory to pinned host memory.

    Each source is an input on the device, and the pinned tensor that is copied to it. The outputs
    are copied into `landings`, by their names.
    """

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
