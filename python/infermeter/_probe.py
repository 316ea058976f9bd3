"""Prints, as one line of JSON, where this interpreter's runtimes are. Imports none of them."""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("infermeter needs Python 3.10 or later")

import importlib.util
import json
import os
import re

RUNTIMES = (
    "torch",
    "timm",
    "open_clip",
    "transformers",
    "numpy",
    "PIL",
    "onnx",
    "onnxscript",
    "onnxruntime",
    "openvino",
    "tensorrt",
    "tensorrt_rtx",
)


def version_beside(folder: str, module: str) -> str:
    """Reads a version from its record's name, which is quicker than importlib.metadata."""
    name = "pillow" if module == "PIL" else module
    record = re.compile(rf"{name}(?:_gpu|_torch|_cu\d+|_bindings)*-(.+)\.dist-info", re.I)
    for entry in sorted(os.listdir(os.path.dirname(folder))):
        if found := record.fullmatch(entry):
            return found[1]
    return ""


def main() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != here]
    packages = {}
    for module in RUNTIMES:
        spec = importlib.util.find_spec(module)
        if spec is not None and spec.origin is not None:
            folder = os.path.dirname(spec.origin)
            packages[module] = {"folder": folder, "version": version_beside(folder, module)}
    environment = {
        "executable": sys.executable,
        "version": sys.version.split()[0],
        "paths": sys.path,
        "packages": packages,
    }
    print("\n" + json.dumps(environment))


if __name__ == "__main__":
    main()
