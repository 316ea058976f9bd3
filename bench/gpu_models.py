"""On a GPU: infermeter's latency beside a loop between two events, and its kernel time beside
PyTorch's profiler."""

import functools
import runpy
from collections.abc import Callable
from typing import Any

import timm
import torch
from harness import ROOT, measure, median


def between_events(call: Callable[[], Any], calls: int = 200) -> float:
    for _ in range(calls // 4):
        call()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    start.record()
    for _ in range(calls):
        call()
    end.record()
    torch.cuda.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / calls


def profiled(call: Callable[[], Any], calls: int = 100) -> float:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
    on_gpu = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    return float(sum(event.device_time for event in on_gpu)) / 1e6 / calls


def show(what: str, ours: float, theirs: float) -> None:
    print(f"{what:<28}{ours * 1e6:>9.1f} us{theirs * 1e6:>9.1f} us{ours / theirs:>8.3f}")


def main() -> None:
    source = ROOT / "examples/mlp.py"
    common = ("--timing", "pipelined", "--repeats", 1, "--max-time", "2s")
    rows = measure(
        "run", f"{source}:MLP", "--shape", "4096x1", "--vary", "compile=off,default", *common
    )
    resnet_row = measure("run", "timm:resnet18@weights=random,dtype=fp16", *common)

    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    mlp = runpy.run_path(str(source))["MLP"]().cuda()
    x = torch.randn(4096, 1, device="cuda")
    resnet = timm.create_model("resnet18").eval().cuda().half()
    image = torch.randn(1, 3, 224, 224, device="cuda").half()
    calls = {
        "MLP eager": functools.partial(mlp, x),
        "MLP compiled": functools.partial(torch.compile(mlp), x),
        "ResNet-18 fp16": functools.partial(resnet, image),
    }
    ours = [*rows["cases"][0]["contenders"], *resnet_row["cases"][0]["contenders"]]
    print(f"{'':<28}{'infermeter':>12}{'peer':>12}{'ratio':>8}")
    for (name, call), row in zip(calls.items(), ours, strict=True):
        show(f"{name}, latency", median(row), between_events(call))
    for (name, call), row in zip(calls.items(), ours, strict=True):
        show(f"{name}, kernels", median(row, "kernel"), profiled(call))


if __name__ == "__main__":
    main()
