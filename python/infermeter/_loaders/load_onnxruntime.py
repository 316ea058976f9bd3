"""Loads the model beside this file: `load().run(None, {"input": array})`."""

import json
from pathlib import Path

import onnxruntime as ort

HERE = Path(__file__).parent
KEPT = json.loads((HERE / "settings.json").read_text(encoding="utf-8"))
LEVELS = {"off": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED"}


def load() -> ort.InferenceSession:
    keys, options = KEPT["settings"], ort.SessionOptions()
    options.intra_op_num_threads = int(keys.get("threads", 0))
    level = LEVELS.get(keys.get("optimization"), "ENABLE_ALL")
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{level}")
    own = {}
    for key, value in keys.items():
        family, _, name = key.partition(".")
        if family == "session":
            bare = name.startswith(("optimization.", "mlas.", "ep."))
            options.add_session_config_entry(name if bare else key, value)
        elif family == "provider" and name:
            own[name] = value
    provider = "CPU"
    if KEPT["device"] != "cpu":
        provider = "Tensorrt" if keys.get("provider") == "tensorrt" else "CUDA"
        own["device_id"] = KEPT["device"].partition(":")[2]
    if provider == "CUDA":
        own.setdefault("use_tf32", "0" if keys.get("dtype") == "fp32" else "1")
        # A CUDA graph needs `run_with_iobinding`, with buffers that stay where they are.
        own.setdefault("enable_cuda_graph", "1" if keys.get("cuda_graph") == "on" else "0")
    return ort.InferenceSession(
        HERE / KEPT["model"], options, [(f"{provider}ExecutionProvider", own)]
    )
