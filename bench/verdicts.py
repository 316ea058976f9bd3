"""How often the verdict is right and how soon it comes, over many runs with default settings.

python bench/verdicts.py SCENARIO [--runs N] [--busy] [--within S] [more flags for infermeter run]

INFERMETER=PATH measures another build, such as an earlier release. `--beside PATH` takes turns with
one, and compares the wall times and the medians.
"""

import argparse
import collections
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import MODELS, PROGRAM, measure, median, onnx_chain


def chains(folder: Path, *lengths: int) -> list[object]:
    return [onnx_chain(folder / f"{length}.onnx", length) for length in lengths]


CHAIN = f"{MODELS}:chain"
SCENARIOS: dict[str, Callable[[Path], list[object]]] = {
    "same": lambda folder: chains(folder, 20, 20),
    "planted": lambda folder: chains(folder, 20, 21),
    "one-percent": lambda folder: [*chains(folder, 100, 101), "--threshold", "0.5%"],
    "torch-same": lambda _: [CHAIN, CHAIN, "--set", "init.size=128"],
    "torch-planted": lambda _: [CHAIN, f"{CHAIN}@init.layers=21", "--set", "init.size=128"],
    "spiky": lambda _: [CHAIN, f"{CHAIN}@init.slow_every=10"],
    "demo": lambda _: ["timm:resnet18.a1_in1k", "--vary", "backend=torch,onnxruntime"],
    "graph": lambda _: ["timm:resnet18@weights=random", "--vary", "cuda_graph=off,on"],
}


@contextlib.contextmanager
def spinning_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def run_once(arguments: list[object], program: str = PROGRAM) -> dict[str, Any]:
    """Returns the comparison, with the run's wall time and the codes of its warnings."""
    start = time.monotonic()
    case = measure("run", *arguments, program=program)["cases"][0]
    found: dict[str, Any] = case["comparisons"][0]
    found |= {"wall": time.monotonic() - start, "codes": {w["code"] for w in case["warnings"]}}
    found["median"] = median(case["contenders"][0])
    low, high = found["ci95"]
    print(
        f"{found['wall']:5.1f} s  {found['speedup']:.4f} [{low:.4f}, {high:.4f}]",
        f"{found['verdict']} after {found['repeats']} repeats",
        *sorted(found["codes"]),
        flush=True,
    )
    return found


def summarize(runs: list[dict[str, Any]], within: float) -> None:
    in_time = collections.Counter(run["verdict"] for run in runs if run["wall"] <= within)
    speedups = [run["speedup"] for run in runs]
    counts = {
        "interval holds 1": sum(run["ci95"][0] <= 1 <= run["ci95"][1] for run in runs),
        "ends within 25%": sum(run["ci95"][1] <= 1.25 * run["ci95"][0] for run in runs),
        "host-busy": sum("host-busy" in run["codes"] for run in runs),
        "means-disagree": sum("means-disagree" in run["codes"] for run in runs),
    }
    print(f"{len(runs)} runs: {dict(collections.Counter(run['verdict'] for run in runs))}")
    print(f"within {within:g} s: {dict(in_time)}")
    print("; ".join(f"{what} in {count}" for what, count in counts.items()))
    print(f"speed-up {statistics.mean(speedups):.4f}, spread {statistics.pstdev(speedups):.2%}")
    print(f"median wall time {statistics.median(run['wall'] for run in runs):.1f} s")


def compare_builds(arguments: list[object], other: str, runs: int) -> None:
    pairs = [
        {program: run_once(arguments, program) for program in (PROGRAM, other)[:: (-1) ** run]}
        for run in range(runs)
    ]
    for figure in ("wall", "median", "speedup"):
        ratios = sorted(pair[PROGRAM][figure] / pair[other][figure] for pair in pairs)
        middle = statistics.median(ratios)
        print(f"{figure}: {middle:.3f} times the other's, from {ratios[0]:.3f} to {ratios[-1]:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--busy", action="store_true", help="beside a process that spins")
    parser.add_argument("--within", type=float, default=10, help="seconds of wall time")
    parser.add_argument("--beside", metavar="PATH", help="another build of the program")
    options, flags = parser.parse_known_args()
    print(*sys.argv[1:], flush=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        spinning_process() if options.busy else contextlib.nullcontext(),
    ):
        arguments = [*SCENARIOS[options.scenario](Path(folder)), *flags]
        if options.beside:
            compare_builds(arguments, options.beside, options.runs)
            return
        runs = [run_once(arguments) for _ in range(options.runs)]
    summarize(runs, options.within)


if __name__ == "__main__":
    main()
