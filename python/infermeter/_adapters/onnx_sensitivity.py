"""Finds the layers of an ONNX file that suffer most from fp16 or int8."""

import itertools
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx
import onnxruntime

from .bridge import Document
from .onnx_layers import layers_of, name_nodes
from .onnx_precision import batches

_MOST_BATCHES = 4
# Masks hold values beyond this on purpose.
_MASK_MAGNITUDE = 1e30
# Plain rounding to fp16 stays far below this error, so more means overflow or underflow.
_OUT_OF_RANGE = 0.01

Values = dict[str, Any]


def _session(model: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _values(model: Any, tensors: Iterable[str], task: Document) -> Iterator[Values]:
    """Yields the inputs, the weights and these tensors, for each of a few batches."""
    weights = {one.name: onnx.numpy_helper.to_array(one) for one in model.graph.initializer}
    made = {name for node in model.graph.node for name in node.output if name}
    names = sorted(made.intersection(tensors) | {value.name for value in model.graph.output})
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.output[:]
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(copy, path := os.path.join(folder, "model.onnx"), save_as_external_data=True)
        session = _session(path)
        for inputs in itertools.islice(batches(task), _MOST_BATCHES):
            yield weights | inputs | dict(zip(names, session.run(names, inputs), strict=True))


def _error(exact: Any, rounded: Any) -> float:
    scale = np.linalg.norm(exact.astype(np.float64))
    return float(np.linalg.norm(exact.astype(np.float64) - rounded) / scale) if scale else 0


def _rank_for_fp16(model: Any, task: Document) -> list[list[str]]:
    """All that touch a value out of range come first, together, and then those of large values."""
    nodes = [node for node in model.graph.node if node.op_type != "Constant"]
    errors: dict[str, float] = {}
    peaks: dict[str, float] = {}
    for values in _values(model, (name for n in nodes for name in (*n.input, *n.output)), task):
        for name, value in values.items():
            if getattr(value, "dtype", None) == np.float32:
                real = value[np.abs(value) < _MASK_MAGNITUDE]
                with np.errstate(over="ignore"):
                    error = _error(real, real.astype(np.float16))
                errors[name] = max(errors.get(name, 0), error)
                peaks[name] = max(peaks.get(name, 0), float(np.abs(real).max(initial=0)))

    def worst(figures: dict[str, float], node: Any) -> float:
        return max(figures.get(name, 0) for name in (*node.input, *node.output))

    out_of_range = [layers_of(node)[-1] for node in nodes if worst(errors, node) > _OUT_OF_RANGE]
    nodes.sort(key=lambda node: -worst(peaks, node))
    return [out_of_range, *([layers_of(node)[-1]] for node in nodes if worst(peaks, node))]


def _as_int8(node: Any, activation: Any, weight: Any) -> tuple[Any, Any]:
    """Rounds as the quantiser does: 256 levels for a tensor, and 128 for a channel of weights."""
    step = (activation.max(initial=0) - activation.min(initial=0)) / 255 or 1
    is_transposed = any(one.name == "transB" and one.i for one in node.attribute)
    channel = 0 if node.op_type == "Conv" or is_transposed else weight.ndim - 1
    others = tuple(axis for axis in range(weight.ndim) if axis != channel)
    steps = np.maximum(np.abs(weight).max(axis=others, keepdims=True) / 64, 1e-30)
    return np.round(activation / step) * step, np.round(weight / steps) * steps


def _error_in_int8(model: Any, node: Any, values: Values) -> float:
    """Runs the node alone, with exact and with rounded inputs."""
    names = list(dict.fromkeys(filter(None, node.input)))
    inputs = [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in names]
    graph = onnx.helper.make_graph([node], "", inputs, [onnx.ValueInfoProto(name=node.output[0])])
    alone = onnx.helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version
    )
    session = _session(alone.SerializeToString())
    exact = {name: values[name] for name in names}
    rounded = _as_int8(node, exact[node.input[0]], exact[node.input[1]])
    narrow = exact | {n: v.astype(np.float32) for n, v in zip(node.input, rounded, strict=False)}
    return _error(session.run(None, exact)[0], session.run(None, narrow)[0])


def _rank_for_int8(model: Any, task: Document, settings: dict[str, str]) -> list[list[str]]:
    graph = model.graph
    # Only then is every operator quantised, and a tensor is rounded by the node that makes it.
    rounds_outputs = settings["quantize"] == "static" and "transformer" not in settings
    kinds = ("MatMul", "Gemm", *["Conv"] * rounds_outputs)
    producers = {name: node for node in graph.node for name in node.output}
    weights = {one.name for one in graph.initializer if one.data_type == onnx.TensorProto.FLOAT}
    nodes = [node for node in graph.node if node.op_type in kinds and node.input[1] in weights]
    errors = dict.fromkeys((node.name for node in nodes), 0.0)
    for values in _values(model, (name for node in nodes for name in node.input), task):
        for node in nodes:
            errors[node.name] += _error_in_int8(model, node, values) ** 2

    def group(node: Any) -> list[str]:
        layers = [layers_of(node)[-1]]
        while rounds_outputs and (node := producers.get(node.input[0])) is not None:
            if node.op_type not in ("MatMul", "Gemm"):
                layers.append(layers_of(node)[-1])
            if node.op_type in kinds or sum(name in producers for name in node.input) != 1:
                break
        return layers

    return [group(node) for node in sorted(nodes, key=lambda node: -errors[node.name])]


class Adapter:
    def __init__(self, spec: Document) -> None:
        self._source: str = spec["target"]
        self._settings: dict[str, str] = spec["settings"]

    def load(self) -> Document:
        return {}

    def rank(self, task: Document) -> str:
        model = onnx.load(self._source)
        name_nodes(model.graph)
        if self._settings["dtype"] == "fp16":
            groups = _rank_for_fp16(model, task)
        else:
            groups = _rank_for_int8(model, task, self._settings)
        ranked: list[list[str]] = []
        named: set[str] = set()
        for group in groups:
            if new := [layer for layer in dict.fromkeys(group) if layer not in named]:
                ranked.append(new)
                named.update(new)
        return json.dumps(ranked)
