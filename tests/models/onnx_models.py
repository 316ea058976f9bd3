"""Small ONNX models for the tests."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node


def value(name, shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def save(path, nodes, inputs, outputs, weights=None, opset=21, **options):
    initializers = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path, **options)
    return path


def dense(path, batch="batch", scale=1.0, size=32, **options):
    weight = scale * np.random.default_rng(0).standard_normal((size, size), np.float32)
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Relu", ["h"], ["y"])]
    return save(
        path,
        nodes,
        [value("x", [batch, size])],
        [value("y", [batch, size])],
        {"w": weight},
        **options,
    )


def constant(path, name, array):
    """Takes an input like `array` and gives `array` itself, to check what other models were fed."""
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    nodes = [node("Identity", ["stored"], ["y"])]
    return save(
        path,
        nodes,
        [value(name, array.shape, kind)],
        [value("y", array.shape, kind)],
        {"stored": array},
    )


def identity(path, name, shape, kind=TensorProto.FLOAT):
    return save(
        path,
        [node("Identity", [name], ["y"])],
        [value(name, shape, kind)],
        [value("y", shape, kind)],
    )


def text(path, vocabulary=7):
    """Looks tokens up in a tiny table, so that any invalid id is an error."""
    nodes = [
        node("Cast", ["input_ids"], ["ids"], to=TensorProto.INT32),
        node("Gather", ["table", "ids"], ["embedded"]),
        node("NonZero", ["attention_mask"], ["attended"]),
    ]
    inputs = [
        value(name, ["batch", "sequence"], TensorProto.INT64)
        for name in ("input_ids", "attention_mask")
    ]
    outputs = [
        value("embedded", ["batch", "sequence", 4]),
        value("attended", [2, None], TensorProto.INT64),
    ]
    table = np.random.default_rng(0).standard_normal((vocabulary, 4), np.float32)
    return save(path, nodes, inputs, outputs, {"table": table})
