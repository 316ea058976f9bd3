"""What the timed loop adds to a call, and a tiny ONNX model beside a Python `session.run` loop."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from harness import MODELS, ROOT, measure, median, onnx_chain


def python_loop(path: Path) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    feed = {"t0": np.ones((1, 4), np.float32)}
    samples = []
    for _ in range(100_000):
        start = time.perf_counter()
        session.run(None, feed)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def main() -> None:
    native = subprocess.check_output([ROOT / "build/bench/loop_overhead"], text=True).strip()
    print(f"empty native call: {native} ns")
    empty = measure("run", f"{MODELS}:nothing", "--device", "cpu", "--max-time", "2s")
    print(f"empty Python call: {median(empty['cases'][0]['contenders'][0]) * 1e9:.0f} ns")
    with tempfile.TemporaryDirectory() as folder:
        tiny = onnx_chain(Path(folder) / "tiny.onnx", layers=1, rows=1, size=4)
        result = measure("run", tiny, "--device", "cpu", "--set", "threads=1", "--max-time", "2s")
        ours, theirs = median(result["cases"][0]["contenders"][0]), python_loop(tiny)
    print(f"tiny ONNX model: {ours * 1e6:.2f} us, session.run {theirs * 1e6:.2f} us")


if __name__ == "__main__":
    main()
