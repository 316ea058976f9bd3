"""Loads the model beside this file: `load()({"input": array})`."""

import json
from pathlib import Path

import openvino as ov

HERE = Path(__file__).parent
KEPT = json.loads((HERE / "settings.json").read_text(encoding="utf-8"))
TYPES = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}


def load() -> ov.CompiledModel:
    keys, core = KEPT["settings"], ov.Core()
    properties = {"PERFORMANCE_HINT": keys.get("hint", "latency").upper()}
    if "threads" in keys:
        properties["INFERENCE_NUM_THREADS"] = keys["threads"]
    if keys.get("dtype") in TYPES:
        properties["INFERENCE_PRECISION_HINT"] = TYPES[keys["dtype"]]
    for key, value in keys.items():
        if key.startswith("property."):
            properties[key.removeprefix("property.")] = value
    model = core.read_model(HERE / KEPT["model"])
    # It was measured with fixed shapes, and is slower without them.
    model.reshape({one["name"]: one["shape"] for one in KEPT["inputs"]})
    return core.compile_model(model, "CPU", properties)
