"""How often the verdict is right, over many runs with fresh processes and default settings.

python bench/verdicts.py same|planted|spiky [--runs N] [--torch] [more flags for infermeter run]
"""

import argparse
import collections
import statistics
import tempfile
import time
from pathlib import Path

from harness import MODELS, measure, onnx_chain


def targets(scenario: str, use_torch: bool, folder: Path) -> list[object]:
    layers = 21 if scenario == "planted" else 20
    if scenario == "spiky":
        return [f"{MODELS}:chain", f"{MODELS}:chain@init.slow_every=10"]
    if use_torch:
        return [f"{MODELS}:chain", f"{MODELS}:chain@init.layers={layers}"]
    return [onnx_chain(folder / "20.onnx", 20), onnx_chain(folder / f"{layers}.onnx", layers)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("scenario", choices=["same", "planted", "spiky"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--torch", action="store_true", help="a PyTorch model instead of ONNX")
    options, flags = parser.parse_known_args()

    start = time.monotonic()
    comparisons = []
    with tempfile.TemporaryDirectory() as folder:
        pair = targets(options.scenario, options.torch, Path(folder))
        for _ in range(options.runs):
            found = measure("run", *pair, *flags)["cases"][0]["comparisons"][0]
            comparisons.append(found)
            low, high = found["ci95"]
            print(f"{found['speedup']:.4f} [{low:.4f}, {high:.4f}] {found['verdict']}", flush=True)

    speedups = [found["speedup"] for found in comparisons]
    verdicts = collections.Counter(found["verdict"] for found in comparisons)
    print(f"{options.scenario} {' '.join(flags)}: {options.runs} runs, {dict(verdicts)}")
    print(f"interval holds 1 in {sum(c['ci95'][0] <= 1 <= c['ci95'][1] for c in comparisons)}")
    print(f"means flagged in {sum('mean_speedup' in found for found in comparisons)}")
    print(f"speed-up {statistics.mean(speedups):.4f}, spread {statistics.pstdev(speedups):.2%}")
    print(f"{(time.monotonic() - start) / options.runs:.1f} s a run")


if __name__ == "__main__":
    main()
