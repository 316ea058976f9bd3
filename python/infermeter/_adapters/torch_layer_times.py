"""Times the layers of a PyTorch model with PyTorch's own profiler."""

import bisect
import collections
import contextlib
import dataclasses
import json
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .bridge import Document
from .torch_calls import Call
from .torch_layer_names import inner_modules, operation_name

_CALL = "infermeter call"
_MODULE = "infermeter module "
_ON_GPU = ("kernel", "gpu_memcpy", "gpu_memset")
# The public `record_function` takes ten times as long, which a small layer would feel.
_Mark = torch._C._profiler._RecordFunctionFast


@dataclasses.dataclass
class _Layer:
    sources: list[str]
    class_name: str | None = None
    """It is set for a module that holds no other."""
    times: dict[int, float] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(float)
    )
    """Each call has its microseconds."""
    operations: dict[str, float] = dataclasses.field(default_factory=dict)
    kernels: dict[str, None] = dataclasses.field(default_factory=dict)

    def kind(self) -> str:
        heaviest = max(self.operations, key=self.operations.__getitem__, default="Python")
        return self.class_name or heaviest.removesuffix("()")


@contextlib.contextmanager
def _marking(modules: dict[str, torch.nn.Module]) -> Iterator[None]:
    def marked(path: str, forward: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with _Mark(_MODULE + path):
                return forward(*args, **kwargs)

        return call

    with contextlib.ExitStack() as restoring:
        for path, module in modules.items():
            restoring.callback(setattr, module, "forward", module.forward)
            module.forward = marked(path, module.forward)
        yield


def _profile(call: Call, prepare: Call, on_gpu: bool, calls: int) -> list[Document]:
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CPU, *[kinds.CUDA] * on_gpu]) as profiler:
        for _ in range(calls):
            prepare()
            with _Mark(_CALL):
                call()
            if on_gpu:
                torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(path := os.path.join(folder, "trace.json"))
        with open(path, encoding="utf-8", errors="replace") as file:
            events: list[Document] = json.load(file, strict=False)["traceEvents"]
    return sorted((e for e in events if e.get("ph") == "X"), key=lambda e: (e["ts"], -e["dur"]))


class _Timeline:
    """Says which layer the calling thread was in at each moment of each call."""

    def __init__(self, events: list[Document], modules: dict[str, Any], names_known: bool) -> None:
        self.layers: dict[str, _Layer] = {}
        self._starts: list[float] = []
        self._states: list[tuple[int, _Layer | None] | None] = []
        self._modules, self._names_known = modules, names_known
        thread = next(event["tid"] for event in events if event["name"] == _CALL)
        # Each open event has its end, its layer, and whether it is or lies in an operation.
        self._open: list[tuple[float, _Layer | None, bool]] = []
        self._call = -1
        for event in events:
            if event["tid"] == thread and event.get("cat") == "cpu_op":
                self._close_before(event["ts"])
                self._enter(event)
        self._close_before(float("inf"))

    def _note(self, moment: float) -> None:
        self._starts.append(moment)
        self._states.append((self._call, self._open[-1][1]) if self._open else None)

    def _close_before(self, moment: float) -> None:
        while self._open and self._open[-1][0] <= moment:
            self._note(self._open.pop()[0])

    def _enter(self, event: Document) -> None:
        name, end = event["name"], event["ts"] + event["dur"]
        if not self._open and name != _CALL:
            return
        _, layer, in_operation = self._open[-1] if self._open else (0, None, False)
        if name == _CALL:
            self._call += 1
        elif name.startswith(_MODULE):
            module = self._modules[path := name.removeprefix(_MODULE)]
            class_name = None if any(module.children()) else type(module).__name__
            layer, in_operation = self.layers.setdefault(path, _Layer([path], class_name)), False
        elif not in_operation and ("::" in name or name.startswith("triton_")):
            operation, in_operation = operation_name(name), True
            if layer is None:
                sources = [operation] * self._names_known
                layer = self.layers.setdefault(operation, _Layer(sources))
            layer.operations[operation] = layer.operations.get(operation, 0) + event["dur"]
        self._open.append((end, layer, in_operation))
        self._note(event["ts"])

    def add_host_times(self) -> None:
        for start, end, state in zip(self._starts, self._starts[1:], self._states, strict=False):
            if state and state[1]:
                state[1].times[state[0]] += end - start

    def add_kernel_times(self, events: list[Document]) -> None:
        """A kernel belongs to the layer that launched it, or else is a layer itself."""
        launches: dict[Any, float] = {
            event["args"].get("correlation"): event["ts"]
            for event in events
            if event.get("cat") in ("cuda_runtime", "cuda_driver")
        }
        for kernel in (event for event in events if event.get("cat") in _ON_GPU):
            launch = launches.get(kernel["args"].get("correlation"), float(kernel["ts"]))
            place = bisect.bisect_right(self._starts, launch)
            if not place or not (state := self._states[place - 1]):
                continue
            layer = state[1] or self.layers.setdefault(kernel["name"], _Layer([], "kernel"))
            layer.times[state[0]] += kernel["dur"]
            layer.kernels[kernel["name"]] = None


def time_layers(
    call: Call, prepare: Call, model: Any, on_gpu: bool, unprofiled: int, calls: int
) -> list[Document]:
    """`model` is None if it is compiled, and then its operations are not the source's."""
    modules = dict(inner_modules(model))
    with _marking(modules):
        events = _profile(call, prepare, on_gpu, unprofiled + calls)
    timeline = _Timeline(events, modules, model is not None)
    timeline.add_kernel_times(events) if on_gpu else timeline.add_host_times()
    counted = range(unprofiled, unprofiled + calls)
    return [
        {
            "name": name,
            "kind": layer.kind(),
            "time": statistics.median(layer.times[number] for number in counted) / 1e6,
            "sources": layer.sources,
            "kernels": list(layer.kernels) or None,
        }
        for name, layer in timeline.layers.items()
        if layer.times
    ]
