"""Loads the engine beside this file: `context = load().create_execution_context()`.

An engine needs the TensorRT release and the model of GPU that it was built with.
"""

import importlib
import importlib.util
import json
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
KEPT = json.loads((HERE / "settings.json").read_text(encoding="utf-8"))
trt = importlib.import_module(
    "tensorrt" if importlib.util.find_spec("tensorrt") else "tensorrt_rtx"
)
RUNTIME = trt.Runtime(trt.Logger())


def load() -> Any:
    return RUNTIME.deserialize_cuda_engine((HERE / KEPT["model"]).read_bytes())
