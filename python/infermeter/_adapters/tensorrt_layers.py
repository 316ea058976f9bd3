"""Times the layers of an engine with TensorRT's own profiler."""

import collections
import json
import re
import statistics
from collections.abc import Callable
from typing import Any

from .bridge import Document
from .tensorrt_library import trt


class _Profiler(trt.IProfiler):
    def __init__(self) -> None:
        trt.IProfiler.__init__(self)
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def report_layer_time(self, layer_name: str, ms: float) -> None:
        self.seconds[layer_name] += ms / 1000


def time_layers(
    context: Any, call: Callable[[], object], information: str, unprofiled: int, calls: int
) -> list[Document]:
    """A layer's sources are nodes of the ONNX file, which only a detailed engine tells."""
    context.profiler = profiler = _Profiler()
    times = []
    for _ in range(unprofiled + calls):
        call()  # With a profiler, it waits for the GPU and then reports.
        times.append(dict(profiler.seconds))
        profiler.seconds.clear()
    described = json.loads(information or "{}").get("Layers", [])
    facts = {layer.get("Name"): layer for layer in described if isinstance(layer, dict)}
    layers = []
    for name in times[-1]:
        known = facts.get(name, {})
        layers.append(
            {
                "name": name,
                "kind": known.get("LayerType", "layer"),
                "time": statistics.median(one.get(name, 0) for one in times[unprofiled:]),
                "sources": re.findall(r"\[ONNX Layer: (.*?)\]", known.get("Metadata", "")),
                "kernels": [known["TacticName"]] if known.get("TacticName") else None,
            }
        )
    return layers
