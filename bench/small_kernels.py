"""How far each tool's time for a small kernel is from the truth: a kernel that spins on the GPU's
own clock for a known time. Needs CuPy, Triton and cuda-bench."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from gpu_models import between_events
from harness import ROOT, Row, measure, median
from kernel_truth import spinner

SPINS = [0, 2, 10, 100]


def ours() -> dict[str, list[float]]:
    vary = ("--vary", f"init.microseconds={','.join(map(str, SPINS))}")
    target = f"{ROOT}/bench/kernel_truth.py:spinner"
    result = measure("run", target, *vary, "--iterations", 100, "--repeats", 1)
    rows = result["cases"][0]["contenders"]
    return {metric: [median(row, metric) for row in rows] for metric in ("kernel_net", "kernel")}


def run_nvbench() -> None:
    import cupy
    from cuda import bench

    def spin(state: Any) -> None:
        call = spinner(state.get_int64("us"))
        call()
        with cupy.cuda.Stream.from_external(state.get_stream()):
            state.exec(lambda _: call())

    bench.register(spin).add_int64_axis("us", SPINS)
    bench.run_all_benchmarks(["nvbench", "--timeout", "2", "--json", sys.argv[1]])


def nvbench() -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "nvbench.json"
        subprocess.run([sys.executable, __file__, path], check=True, stdout=subprocess.DEVNULL)
        states = json.loads(path.read_text())["benchmarks"][0]["states"]

    def figure(state: dict[str, Any], tag: str) -> float:
        (summary,) = (summary for summary in state["summaries"] if summary["tag"] == tag)
        return float(summary["data"][0]["value"])

    return {
        "nvbench": [figure(state, "nv/cold/time/gpu/mean") for state in states],
        "nvbench in batches": [figure(state, "nv/batch/time/gpu/mean") for state in states],
    }


def main() -> None:
    from triton import testing

    calls = [spinner(microseconds) for microseconds in SPINS]
    readings = ours() | nvbench()
    readings["`do_bench`"] = [testing.do_bench(call, return_mode="median") / 1e3 for call in calls]
    readings["`op_costs.py`'s loop between events"] = [
        statistics.median(between_events(call) for _ in range(9)) for call in calls
    ]
    for name, times in readings.items():
        print(name, *(f"{time * 1e6:.2f}" for time in times), file=sys.stderr)
    for index, spin in list(enumerate(SPINS))[1:]:
        errors = {name: times[index] * 1e6 - spin for name, times in readings.items()}
        own, gross = errors.pop("kernel_net"), errors.pop("kernel")
        met = abs(own) <= min(max(0.05 * spin, 0.3), *map(abs, errors.values()))
        peers = {name: f"{error:+.2f}" for name, error in errors.items()}
        print(
            Row(
                f"Error for a {spin} µs spin, in µs",
                f"{own:+.2f} net; {gross:+.2f} as `kernel`",
                peers,
                "the least, within 5% or 0.3 µs",
                met,
            )
        )


if __name__ == "__main__":
    run_nvbench() if sys.argv[1:] else main()
