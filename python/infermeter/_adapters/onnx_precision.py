"""Narrows an ONNX file to fp16 or int8 with ONNX Runtime's own tools."""

import ctypes
import functools
import os
import tempfile
from collections.abc import Container, Iterator
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from .bridge import Document, InputError, summarize
from .onnx_layers import name_nodes, wide_nodes

_MOST_INLINE_BYTES = 1_800_000_000
_PRODUCTS = ["Gemm", "MatMul"]
_WEIGHTED = ["Conv", "ConvTranspose", *_PRODUCTS]
# A convolution whose scales are found in each call is slower than one in fp32.
_DYNAMIC = [*_PRODUCTS, "Attention", "LSTM"]


def _array(document: Document) -> Any:
    info, (address, size) = document["info"], document["data"]
    data = ctypes.string_at(address, size) if size else b""
    return np.frombuffer(data, info["dtype"].replace("fp", "float")).reshape(info["shape"])


def batches(task: Document) -> Iterator[dict[str, Any]]:
    """Returns all the rows of the inputs, in the batch size of the first case."""
    inputs = list(zip(task["shapes"][0], map(_array, task["inputs"]), strict=True))
    counts = (-(-len(rows) // info["shape"][0]) for info, rows in inputs if rows.ndim and len(rows))
    for batch in range(max(counts, default=1)):
        yield {
            info["name"]: rows.take(np.arange(size[0]) + batch * size[0], 0, mode="wrap")
            if (size := info["shape"]) and rows.size
            else rows
            for info, rows in inputs
        }


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, task: Document) -> None:
        self._batches = batches(task)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._batches, None)


def _is_large(model: Any) -> bool:
    return sum(len(tensor.raw_data) for tensor in model.graph.initializer) > _MOST_INLINE_BYTES


def _to_fp16(source: str, output: str, settings: dict[str, str]) -> None:
    """Inputs and outputs stay in fp32, so the model is fed as it was."""
    from onnxruntime.transformers import float16, onnx_model

    model = onnx.load(source)
    large = _is_large(model)
    name_nodes(model.graph)
    wide = wide_nodes(model.graph, settings)
    narrowed = onnx_model.OnnxModel(
        float16.convert_float_to_float16(
            model, keep_io_types=True, disable_shape_infer=large, node_block_list=wide
        )
    )
    if wide:  # A tensor between two wide nodes would otherwise pass through fp16.
        narrowed.remove_cascaded_cast_nodes()
    narrowed.save_model_to_file(output, use_external_data_format=large)


def _after_the_last_weights(graph: Any) -> list[str]:
    """Names the nodes that only decode an answer, and may join values of very different sizes."""
    feeds_weights: set[str] = set()
    tail = []
    for node in reversed(graph.node):
        if node.op_type in _WEIGHTED or feeds_weights.intersection(node.output):
            feeds_weights.update(node.input)
        else:
            tail.append(node.name)
    return tail if feeds_weights else []


def _products_without_weights(graph: Any) -> list[str]:
    """Names the products of two activations, such as those of attention."""
    varying = {value.name for value in graph.input} - {one.name for one in graph.initializer}
    for node in graph.node:
        if varying.intersection(node.input):
            varying.update(node.output)
    return [n.name for n in graph.node if n.op_type == "MatMul" and varying.issuperset(n.input)]


def _keep_biases_apart(graph: Any, unquantised: Container[str]) -> None:
    """Writes the adding of a bias as a Sum, which means the same.

    ONNX Runtime would fuse a MatMul and an Add into a Gemm in fp32, and then dequantise the weights
    in every call. Alone, the MatMul runs in int8.
    """
    products = {node.output[0] for node in graph.node if node.op_type == "MatMul"}
    floats = {t.name for t in graph.initializer if t.data_type == onnx.TensorProto.FLOAT}
    for node in graph.node:
        adds_to_product = node.op_type == "Add" and products.intersection(node.input)
        if adds_to_product and node.name in unquantised and floats.intersection(node.input):
            node.op_type = "Sum"


def _prepare_static(
    graph: Any, is_transformer: bool, for_tensorrt: bool, wide: list[str]
) -> dict[str, Any]:
    """Readies the graph for the static quantiser, and returns that quantiser's options."""
    kind = quantization.QuantType
    # TensorRT takes only symmetric int8 and no quantised bias; x86 is quickest with uint8 inputs.
    extras: dict[str, Any] = {"ActivationSymmetric": True, "QuantizeBias": False}
    extras = extras if for_tensorrt else {}
    # Scores that are rounded to 256 levels tie. A later layer still rounds what it is given.
    extras["OpTypesToExcludeOutputQuantization"] = _PRODUCTS
    # A transformer's masks, norms and residual sums span far more than 256 levels can hold.
    operators = _PRODUCTS if is_transformer else _WEIGHTED if for_tensorrt else None
    left_out = _products_without_weights(graph) if is_transformer else []
    left_out += _after_the_last_weights(graph) + wide
    if not for_tensorrt:
        every = (node.name for node in graph.node)
        _keep_biases_apart(graph, set(every if is_transformer else left_out))
    return {
        "op_types_to_quantize": operators,
        "nodes_to_exclude": left_out,
        "activation_type": kind.QInt8 if for_tensorrt else kind.QUInt8,
        "extra_options": extras,
    }


def _to_int8(source: str, task: Document, settings: dict[str, str]) -> None:
    for_tensorrt = settings["backend"] == "tensorrt"
    model = onnx.load(source)
    large = _is_large(model)
    # Scales for each channel came with opset 13.
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    name_nodes(model.graph)
    wide = wide_nodes(model.graph, settings)
    if settings["quantize"] == "dynamic":
        if not any(node.op_type in _DYNAMIC for node in model.graph.node):
            raise InputError("quantize=dynamic finds no matrix product; use quantize=static")
        # The quantiser transposes the weights of a Gemm, and leaves their recorded shapes behind.
        weights = {tensor.name for tensor in model.graph.initializer}
        for index in reversed(range(len(model.graph.value_info))):
            if model.graph.value_info[index].name in weights:
                del model.graph.value_info[index]
        quantize = functools.partial(
            quantization.quantize_dynamic,
            op_types_to_quantize=_DYNAMIC,
            # It makes a Gemm into a MatMul, which it names after the Gemm.
            nodes_to_exclude=[name + ending for name in wide for ending in ("", "_MatMul")],
        )
    else:
        quantize = functools.partial(
            quantization.quantize_static,
            calibration_data_reader=_Reader(task),
            **_prepare_static(model.graph, "transformer" in settings, for_tensorrt, wide),
        )
    # The quantiser writes beside its input, which may be a folder of the user's.
    with tempfile.TemporaryDirectory(dir=os.path.dirname(task["output"])) as folder:
        copy = os.path.join(folder, "model.onnx")
        onnx.save(model, copy, save_as_external_data=large)
        del model
        quantize(
            copy,
            task["output"],
            per_channel=opset >= 13,
            # An x86 without VNNI adds pairs of products in 16 bits, which 8-bit weights overflow.
            reduce_range=not for_tensorrt,
            weight_type=quantization.QuantType.QInt8,
            use_external_data_format=large,
        )


class Adapter:
    def __init__(self, spec: Document) -> None:
        self._source: str = spec["target"]
        self._settings: dict[str, str] = spec["settings"]

    def load(self) -> Document:
        return {}

    def convert(self, task: Document) -> str:
        dtype = self._settings["dtype"]
        try:
            if dtype == "fp16":
                _to_fp16(self._source, task["output"], self._settings)
            else:
                _to_int8(self._source, task, self._settings)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise InputError(f"cannot convert to {dtype}: {summarize(error)}") from error
        how = f", {self._settings['quantize']} quantiser" if dtype == "int8" else ""
        return f"ONNX Runtime {onnxruntime.__version__}{how}"
