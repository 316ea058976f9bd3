"""Narrows an ONNX file to fp16 or int8 with ONNX Runtime's own tools."""

import ctypes
import os
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from .bridge import Document, InputError, summarize

_MOST_INLINE_BYTES = 1_800_000_000
_MOST_CALIBRATION_BATCHES = 500


def _array(document: Document) -> Any:
    info, (address, size) = document["info"], document["data"]
    data = ctypes.string_at(address, size) if size else b""
    return np.frombuffer(data, info["dtype"].replace("fp", "float")).reshape(info["shape"])


def _batches(task: Document) -> Iterator[dict[str, Any]]:
    """Returns all the rows of the inputs, in the batch size of the first case."""
    inputs = list(zip(task["shapes"][0], map(_array, task["inputs"]), strict=True))
    counts = (-(-len(rows) // info["shape"][0]) for info, rows in inputs if rows.ndim and len(rows))
    for batch in range(min(max(counts, default=1), _MOST_CALIBRATION_BATCHES)):
        yield {
            info["name"]: rows.take(np.arange(size[0]) + batch * size[0], 0, mode="wrap")
            if (size := info["shape"]) and rows.size
            else rows
            for info, rows in inputs
        }


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, task: Document) -> None:
        self._batches = _batches(task)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._batches, None)


def _is_large(model: Any) -> bool:
    return sum(len(tensor.raw_data) for tensor in model.graph.initializer) > _MOST_INLINE_BYTES


def _to_fp16(source: str, output: str) -> None:
    """Inputs and outputs stay in fp32, so the model is fed as it was."""
    from onnxruntime.transformers import float16, onnx_model

    model = onnx.load(source)
    large = _is_large(model)
    narrowed = onnx_model.OnnxModel(
        float16.convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=large)
    )
    narrowed.save_model_to_file(output, use_external_data_format=large)


def _to_int8(source: str, task: Document, for_tensorrt: bool) -> None:
    kind = quantization.QuantType
    model = onnx.load(source)
    large = _is_large(model)
    # Scales for each channel came with opset 13.
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    # TensorRT takes only symmetric int8 and no quantised bias; x86 is quickest with uint8 inputs.
    symmetric = {"ActivationSymmetric": True, "QuantizeBias": False}
    weighted = ["Conv", "ConvTranspose", "Gemm", "MatMul"]
    # The quantiser writes beside its input, which may be a folder of the user's.
    with tempfile.TemporaryDirectory(dir=os.path.dirname(task["output"])) as folder:
        copy = os.path.join(folder, "model.onnx")
        onnx.save(model, copy, save_as_external_data=large)
        del model
        quantization.quantize_static(
            copy,
            task["output"],
            _Reader(task),
            op_types_to_quantize=weighted if for_tensorrt else None,
            per_channel=opset >= 13,
            activation_type=kind.QInt8 if for_tensorrt else kind.QUInt8,
            weight_type=kind.QInt8,
            use_external_data_format=large,
            extra_options=symmetric if for_tensorrt else {},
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
                _to_fp16(self._source, task["output"])
            else:
                _to_int8(self._source, task, self._settings["backend"] == "tensorrt")
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(f"cannot convert to {dtype}: {summarize(error)}") from error
        return f"ONNX Runtime {onnxruntime.__version__}"
