"""Kernel time beside independent readings: Nsight Compute, a kernel that spins for a known time,
and bare copies between two events. Needs ncu and CuPy."""

import collections
import csv
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from harness import PROGRAM, measure, median

OPS = ["rand_device", "silu", "sigmoid", "normalize", "matmul"]
DIMS = [512, 1024, 2048, 4096, 8192, 16384]
SPINS = [0, 2, 10, 100, 1000]
SPIN = """extern "C" __global__ void spin(unsigned long long nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < nanoseconds);
}"""


def spinner(microseconds: int) -> Callable[[], None]:
    import cupy

    kernel = cupy.RawKernel(SPIN, "spin")
    return lambda: kernel((1,), (1,), (cupy.uint64(1000 * microseconds),))


def under_ncu(*arguments: object) -> list[tuple[str, str, float]]:
    """Each kernel's NVTX range, name and seconds, in order."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "ncu.csv"
        ncu = f"ncu --clock-control none --cache-control none --nvtx --csv --log-file {log}".split()
        ncu += ["--metrics", "gpu__time_duration.sum", "--print-units", "base"]
        ncu += ["--target-processes", "all"]
        ours = ["--no-trace", "--iterations", "3", "--warmup", "0", "--quiet"]
        subprocess.run(
            [*ncu, PROGRAM, *map(str, arguments), *ours], check=True, stdout=subprocess.DEVNULL
        )
        lines = [line for line in log.read_text().splitlines() if line.startswith('"')]
    return [
        (
            "".join(value for key, value in row.items() if "Range" in key),
            row["Kernel Name"],
            float(row["Metric Value"].replace(",", "")) / 1e9,
        )
        for row in csv.DictReader(lines)
    ]


def show(name: str, ours: float, theirs: float, more: str = "") -> None:
    close = abs(ours - theirs) <= max(0.05 * theirs, 0.3e-6)
    figures = f"{ours * 1e6:>10.2f}{theirs * 1e6:>10.2f}{ours / theirs:>8.3f}"
    print(f"{name:<24}{figures}  {'' if close else 'OFF'} {more}")


def compare_ops() -> None:
    flags = ("--ops", ",".join(OPS), "--dims", ",".join(map(str, DIMS)))
    readings: dict[str, list[list[float]]] = collections.defaultdict(list)
    last = None
    for marks, _, seconds in under_ncu("ops", *flags):
        op = next((op for op in OPS if op in marks), None)
        if op is not None and op != last:
            readings[op].append([])
        if op is not None:
            readings[op][-1].append(seconds)
        last = op
    print(f"{'us':<24}{'ours':>10}{'ncu':>10}")
    for case in measure("ops", *flags)["cases"]:
        theirs = readings[case["params"]["op"]][DIMS.index(case["params"]["dim"])]
        kernel = case["contenders"][0]["metrics"]["kernel"]
        ranges = (1e6 * t for t in (kernel["min"], kernel["max"], min(theirs), max(theirs)))
        spread = "ours {:.1f}-{:.1f}, ncu {:.1f}-{:.1f}".format(*ranges)
        show(case["name"], kernel["median"], statistics.median(theirs), spread)


def compare_spins() -> None:
    target = (
        "run",
        f"{__file__}:spinner",
        "--vary",
        f"init.microseconds={','.join(map(str, SPINS))}",
    )
    empty, *rows = measure(*target, "--iterations", 100, "--repeats", 1)["cases"][0]["contenders"]
    floor = median(empty, "kernel")
    print(f"{'us':<24}{'ours':>10}{'spun':>10}    (a kernel that does not spin: {floor * 1e6:.2f})")
    for microseconds, row in zip(SPINS[1:], rows, strict=True):
        show(f"spin {microseconds}, less that", median(row, "kernel") - floor, microseconds / 1e6)


def compare_transfers() -> None:
    import cupy

    print(f"{'us':<24}{'ours':>10}{'bare':>10}")
    runtime = cupy.cuda.runtime
    for case in measure("ops", "--ops", "h2d,d2h", "--dims", "4096,8192,16384")["cases"]:
        size = 2 * case["params"]["dim"] ** 2
        host = torch.randint(255, (size,), dtype=torch.uint8).pin_memory()
        device = host.cuda()
        to, source = (device, host) if case["params"]["op"] == "h2d" else (host, device)
        times = []
        for _ in range(9):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            runtime.memcpyAsync(to.data_ptr(), source.data_ptr(), size, runtime.memcpyDefault, 0)
            end.record()
            end.synchronize()
            times.append(start.elapsed_time(end) / 1e3)
        show(case["name"], median(case["contenders"][0], "device"), statistics.median(times))


if __name__ == "__main__":
    compare_spins()
    compare_transfers()
    compare_ops()
