"""What the benchmarks share: running infermeter, and small ONNX models."""

import dataclasses
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("INFERMETER", str(ROOT / ".venv/bin/infermeter"))
MODELS = ROOT / "bench/models.py"


@dataclasses.dataclass
class Row:
    """One line of the table of peers."""

    question: str
    ours: str
    peers: dict[str, str]
    target: str
    met: bool

    def __str__(self) -> str:
        peers = "; ".join(f"{name} {figure}" for name, figure in self.peers.items())
        verdict = "met" if self.met else "**missed**"
        return f"| {self.question} | {self.ours} | {peers} | {self.target}: {verdict} |"


def measure(*arguments: object, program: str = PROGRAM) -> dict[str, Any]:
    """The result of `infermeter ARGUMENTS`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "result.json"
        command = [program, *map(str, arguments), "--quiet", "-o", str(path)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        result: dict[str, Any] = json.loads(path.read_text())
    return result


def median(contender: dict[str, Any], metric: str = "latency") -> float:
    return float(contender["metrics"][metric]["median"])


def onnx_chain(path: Path, layers: int, rows: int = 16, size: int = 256) -> Path:
    """`layers` equal matrix products in a row, so that 21 take 5% longer than 20."""
    weight = np.random.default_rng(0).standard_normal((size, size)) / size**0.5
    graph = helper.make_graph(
        [helper.make_node("MatMul", [f"t{i}", "w"], [f"t{i + 1}"]) for i in range(layers)],
        "chain",
        [helper.make_tensor_value_info("t0", TensorProto.FLOAT, [rows, size])],
        [helper.make_tensor_value_info(f"t{layers}", TensorProto.FLOAT, [rows, size])],
        [numpy_helper.from_array(weight.astype(np.float32), "w")],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path
