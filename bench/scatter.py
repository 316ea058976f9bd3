"""How far the speed-up of one pair of functions scatters over repeats, at equal time for each tool.

python bench/scatter.py cpu|cuda [--repeats N] [--seconds S]

The tools take turns, so that all meet the same moods of the machine. The spread is the standard
deviation of the speed-up's logarithm.
"""

import argparse
import json
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from harness import Row
from torch.utils import benchmark

import infermeter

Call = Callable[[], Any]
Tool = Callable[[Call, Call, float], float]

# Each race's own rounds predict its scatter. If they match, more time is all that could lessen it.
STANDARD_ERRORS: list[float] = []


def finished(call: Call) -> Call:
    return (lambda: (call(), torch.cuda.synchronize())) if torch.cuda.is_initialized() else call


def race(a: Call, b: Call, seconds: float) -> float:
    """A tenth of the time is left for warming up."""
    result = infermeter.race({"a": a, "b": b}, max_time=0.9 * seconds, ci_width=0)
    comparison = result.comparisons[0]
    if comparison.ci95:
        low, high = comparison.ci95
        STANDARD_ERRORS.append(math.log(high / low) / 2 / 2.1)
    return comparison.speedup


def a_then_b(a: Call, b: Call, seconds: float) -> float:
    def mean_time(call: Call) -> float:
        for _ in range(10):
            call()
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds / 2:
            call()
            calls += 1
        return elapsed / calls

    return mean_time(finished(a)) / mean_time(finished(b))


def torch_timer(a: Call, b: Call, seconds: float) -> float:
    timers = (benchmark.Timer("call()", globals={"call": call}) for call in (a, b))
    first, second = (timer.blocked_autorange(min_run_time=seconds / 2).median for timer in timers)
    return float(first / second)


def run_google(pair: tuple[Call, Call], flags: list[str]) -> None:
    import google_benchmark

    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    for name, call in zip("ab", pair, strict=True):

        def loop(state: Any, call: Call = call) -> None:
            while state:
                call()

        google_benchmark.register(google_benchmark.option.use_real_time()(loop), name=name)
    google_benchmark.main(["bench", *(f"--benchmark_{flag}" for flag in flags)])


def google(repetitions: int) -> Tool:
    """With several repetitions, they are interleaved at random and their medians compared."""

    def tool(a: Call, b: Call, seconds: float) -> float:
        with tempfile.NamedTemporaryFile() as out:
            # It aims 40% past the least time.
            flags = [f"min_time={seconds / 2 / repetitions / 1.4:f}s", f"repetitions={repetitions}"]
            flags += [f"enable_random_interleaving={repetitions > 1}", f"out={out.name}"]
            # It can be started only once in a process.
            child = multiprocessing.get_context("fork").Process(
                target=run_google, args=((a, b), flags)
            )
            child.start()
            child.join()
            runs = [run for run in json.load(out)["benchmarks"] if run["run_type"] == "iteration"]
        first, second = (
            statistics.median(run["real_time"] for run in runs if run["name"][0] == name)
            for name in "ab"
        )
        return float(first / second)

    return tool


def do_bench(a: Call, b: Call, seconds: float) -> float:
    from triton import testing

    first, second = (
        testing.do_bench(call, 25, 500 * seconds - 25, return_mode="median") for call in (a, b)
    )
    return float(first / second)


def chains(device: str, size: int) -> tuple[Call, Call]:
    """21 matrix products in a row, and 20."""
    weight = torch.randn(size, size, device=device) / size**0.5

    def chain(layers: int) -> Any:
        x = weight
        for _ in range(layers):
            x = x @ weight
        return x

    return lambda: chain(21), lambda: chain(20)


def percent(share: float) -> str:
    return f"{100 * share:#.3g}%"


def compare(
    label: str, pair: tuple[Call, Call], tools: dict[str, Tool], repeats: int, seconds: float
) -> Row:
    logs: dict[str, list[float]] = {name: [] for name in tools}
    spent = dict.fromkeys(tools, 0.0)
    names = list(tools)
    for repeat in range(repeats):
        for name in names[repeat % len(names) :] + names[: repeat % len(names)]:
            start = time.monotonic()
            logs[name].append(math.log(tools[name](*pair, seconds)))
            spent[name] += (time.monotonic() - start) / repeats
    spreads = {name: statistics.stdev(values) for name, values in logs.items()}
    for name in names:
        mean = math.exp(statistics.mean(logs[name]))
        print(
            f"{label}, {name}: {mean:.4f}x, spread {spreads[name]:.3%}, {spent[name]:.2f} s",
            file=sys.stderr,
        )
    predicted = statistics.mean(STANDARD_ERRORS[-repeats:])
    print(f"{label}: the noise of infermeter's rounds explains {predicted:.3%}", file=sys.stderr)
    ours = spreads.pop("infermeter")
    return Row(
        f"Scatter of the speed-up, {label}",
        percent(ours),
        {name: percent(spread) for name, spread in spreads.items()},
        "a tenth of A-then-B's, and the least",
        ours <= min(spreads["A-then-B"] / 10, *spreads.values()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=1)
    options = parser.parse_args()
    torch.set_num_threads(1)  # as torch.utils.benchmark does
    tools: dict[str, Tool] = {
        "infermeter": race,
        "A-then-B": a_then_b,
        "`torch.utils.benchmark`": torch_timer,
    }
    if options.device == "cuda":
        tools["`do_bench`"] = do_bench
        sizes = {"launch-bound": 128, "GPU-bound": 1024}
    else:
        tools |= {"Google Benchmark": google(1), "the same, interleaved": google(20)}
        sizes = {"CPU": 128}
    for label, size in sizes.items():
        print(
            compare(label, chains(options.device, size), tools, options.repeats, options.seconds),
            flush=True,
        )


if __name__ == "__main__":
    main()
