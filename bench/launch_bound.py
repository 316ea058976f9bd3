"""On a GPU: why a launch-bound model's pipelined latency differs from a loop between two events.

Both are measured in several processes. The loop runs on PyTorch's default stream, as most scripts
do, and on a stream of its own, as a worker does.
"""

import concurrent.futures
import functools
import itertools
import multiprocessing
import statistics

import timm
import torch
from gpu_models import between_events
from harness import measure

PROCESSES = 8


def loop_times() -> tuple[float, float]:
    torch.set_grad_enabled(False)
    model = timm.create_model("resnet18").eval().cuda().half()
    call = functools.partial(model, torch.randn(1, 3, 224, 224, device="cuda").half())
    default, own = [], []
    stream = torch.cuda.Stream()
    for _ in range(3):
        default.append(between_events(call, 60))
        with torch.cuda.stream(stream):
            own.append(between_events(call, 60))
    return statistics.median(default), statistics.median(own)


def show(what: str, times: list[float]) -> None:
    figures = (1e3 * figure(times) for figure in (statistics.median, min, max))
    print("{}: {:.2f} ms, from {:.2f} to {:.2f} between processes".format(what, *figures))


def loops(count: int) -> list[tuple[float, float]]:
    found = []
    for _ in range(count):
        context = multiprocessing.get_context("fork")
        with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
            found.append(pool.submit(loop_times).result())
    return found


def main() -> None:
    before = loops(PROCESSES // 2)
    flags = ("--timing", "pipelined", "--repeats", PROCESSES, "--max-time", "4s")
    row = measure("run", "timm:resnet18@weights=random,dtype=fp16", *flags)["cases"][0]
    rounds = row["contenders"][0]["metrics"]["latency"]["rounds"]
    repeats = itertools.groupby(rounds, lambda one: one["repeat"])
    show("infermeter", [statistics.median(one["median"] for one in group) for _, group in repeats])
    default, own = zip(*before, *loops(PROCESSES // 2), strict=True)
    show("the loop, on the default stream", list(default))
    show("the loop, on its own stream", list(own))


if __name__ == "__main__":
    main()
