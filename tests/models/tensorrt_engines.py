"""ONNX models for TensorRT's tests, and engines built from them by the program's own builder."""

import dataclasses
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorrt_stand_in
from conftest import PROGRAM
from onnx import TensorProto
from onnx_models import node, save, value

REAL = next((name for name in ("tensorrt", "tensorrt_rtx") if importlib.util.find_spec(name)), None)
STAND_INS = list(tensorrt_stand_in.VERSIONS)
RELEASES = [
    *STAND_INS,
    pytest.param("real", marks=pytest.mark.skipif(REAL is None, reason="needs TensorRT")),
]

_ADAPTERS = Path(PROGRAM).resolve().parent.parent / "lib/infermeter/python"
_BUILD = """
import ctypes, json, sys
sys.path.insert(0, sys.argv[1])
from infermeter._adapters import bridge
spec, task, values = json.loads(sys.argv[2])
arrays = {name: (ctypes.c_int64 * len(v))(*v) for name, v in values.items()}
task["inputs"] = [
    {"info": {"name": name, "dtype": "int64"}, "data": [ctypes.addressof(a), ctypes.sizeof(a)]}
    for name, a in arrays.items()
]
try:
    bridge.handle("start", json.dumps(["tensorrt_build", spec]))
    print(bridge.handle("convert", json.dumps([task])))
except bridge.InputError as error:
    print(json.dumps({"refused": str(error)}))
"""
_DESCRIBE = """
import json, pathlib, sys
sys.path.insert(0, sys.argv[1])
from infermeter._adapters.tensorrt_library import log, trt
from infermeter._adapters.tensorrt_signature import describe
runtime = trt.Runtime(log)
print(json.dumps(describe(runtime.deserialize_cuda_engine(pathlib.Path(sys.argv[2]).read_bytes()))))
"""


class RefusedError(Exception):
    pass


@dataclasses.dataclass
class TensorRT:
    """One release, as the variables that make a process import it."""

    release: str
    env: dict
    tool: str = ""

    @classmethod
    def of(cls, release, folder):
        return cls(release, {} if release == "real" else tensorrt_stand_in.install(folder, release))

    def build(self, model, *cases, name=None, values=None, settings=None):
        """Each case maps inputs to their shapes."""
        engine = model.with_name(name or model.stem + ".engine")
        shapes = [[{"name": n, "shape": shape} for n, shape in case.items()] for case in cases]
        spec = {"target": str(model), "settings": settings or {}}
        request = json.dumps([spec, {"output": str(engine), "shapes": shapes}, values or {}])
        self.tool = self._ask(_BUILD, request)
        if isinstance(self.tool, dict):
            raise RefusedError(self.tool["refused"])
        return engine

    def describe(self, engine):
        """The inputs and outputs as the adapter reads them, which takes no GPU with a stand-in."""
        return self._ask(_DESCRIBE, engine)

    def _ask(self, script, argument):
        done = subprocess.run(
            [sys.executable, "-c", script, _ADAPTERS, argument],
            env=os.environ | self.env,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])


def batches(*sizes, width=32):
    return [{"x": [size, width]} for size in sizes]


def _weight(size=32):
    return np.random.default_rng(0).standard_normal((size, size), np.float32)


def _of_x(path, nodes, weights=None, **options):
    ports = [value("x", ["batch", 32])], [value("y", ["batch", 32])]
    return save(path, nodes, *ports, weights, opset=17, **options)


def half(path):
    """`onnx_models.dense` in fp16."""
    nodes = [
        node("Cast", ["x"], ["a"], to=TensorProto.FLOAT16),
        node("MatMul", ["a", "w"], ["h"]),
        node("Relu", ["h"], ["r"]),
        node("Cast", ["r"], ["y"], to=TensorProto.FLOAT),
    ]
    return _of_x(path, nodes, {"w": _weight().astype(np.float16)})


def quantised(path):
    """`onnx_models.dense` in int8."""
    nodes = [
        node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "scale", "zero"], ["a"]),
        node("DequantizeLinear", ["stored", "scale", "zero"], ["w"]),
        node("MatMul", ["a", "w"], ["h"]),
        node("Relu", ["h"], ["y"]),
    ]
    weights = {"scale": np.array(0.04, np.float32), "zero": np.array(0, np.int8)}
    return _of_x(path, nodes, weights | {"stored": (25 * _weight()).astype(np.int8)})


def unary(path, operator):
    return _of_x(path, [node(operator, ["x"], ["y"])])


def mixed(path):
    """Three types in, and three out."""
    nodes = [
        node("Cast", ["pixels"], ["p"], to=TensorProto.FLOAT16),
        node("Add", ["p", "x"], ["sum"]),
        node("Add", ["ids", "ids"], ["doubled"]),
        node("Greater", ["x", "zero"], ["positive"]),
    ]
    ports = lambda **kinds: [value(name, ["batch", 5], kind) for name, kind in kinds.items()]  # noqa: E731
    inputs = ports(x=TensorProto.FLOAT16, pixels=TensorProto.UINT8, ids=TensorProto.INT32)
    outputs = ports(sum=TensorProto.FLOAT16, doubled=TensorProto.INT32, positive=TensorProto.BOOL)
    return save(path, nodes, inputs, outputs, {"zero": np.zeros((1, 1), np.float16)}, opset=17)


def finder(path, above):
    """The places of the values that are above a threshold, so its shape depends on the data."""
    nodes = [node("Greater", ["x", "least"], ["high"]), node("NonZero", ["high"], ["places"])]
    ports = [value("x", ["batch", 32])], [value("places", [2, None], TensorProto.INT64)]
    return save(path, nodes, *ports, {"least": np.full((1, 1), above, np.float32)}, opset=17)


def reshaper(path):
    inputs = [value("size", [2], TensorProto.INT64), value("x", [2, 32])]
    nodes = [node("Relu", ["x"], ["h"]), node("Reshape", ["h", "size"], ["y"])]
    return save(path, nodes, inputs, [value("y", [None, None])], opset=17)


def with_ultralytics_header(engine, path, **metadata):
    header = json.dumps(metadata).encode()
    path.write_bytes(len(header).to_bytes(4, "little") + header + engine.read_bytes())
    return path


def plugin_library(path, registers_itself):
    """A library that brings the stand-in's plugin, in either of TensorRT's two ways."""
    if shutil.which("cc") is None:
        pytest.skip("needs a C compiler")
    source = (
        "#include <stdlib.h>\n__attribute__((constructor)) static void on_load(void)"
        '{ setenv("REGISTERED_PLUGIN", "LibraryNegate", 1); }'
        if registers_itself
        else "void getCreators(void) {}"
    )
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path
