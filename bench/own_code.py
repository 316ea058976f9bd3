"""C++ and CUDA kernels, revisions and OpenVINO, each beside its peer or its truth.

python bench/own_code.py [cpp] [revisions] [openvino]; on a GPU, [softmax] [spin]
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import PROGRAM, ROOT, measure, median

KERNELS = ROOT / "examples/kernels"
PAIRS = 5
DISTILBERT = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def output_of(*command: object, folder: str | None = None) -> str:
    words = list(map(str, command))
    return subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout


def only_row(*arguments: object) -> dict[str, Any]:
    row: dict[str, Any] = measure("run", *arguments)["cases"][0]["contenders"][0]
    return row


def report_ratios(subject: str, pairs: list[tuple[float, float]]) -> None:
    ratios = [ours / theirs for ours, theirs in pairs]
    ours, theirs = (statistics.median(side) * 1e6 for side in zip(*pairs, strict=True))
    spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
    print(
        f"{subject}: {ours:.4g} against {theirs:.4g} µs, {statistics.median(ratios):.3f} ({spread})"
    )


def cpp() -> None:
    with tempfile.TemporaryDirectory() as folder:
        peer = f"{folder}/peer"
        sources = (ROOT / "bench/kernels/google_softmax.cpp", KERNELS / "softmax.cpp")
        flags = ("-std=c++20", "-O3", "-march=native", f"-I{ROOT}/include", "-lbenchmark")
        output_of("c++", *sources, *flags, "-o", peer)
        for rows in (1, 64):
            pairs = []
            for _ in range(PAIRS):
                ours = only_row(f"{KERNELS}/softmax.cpp:mine", "--shape", f"{rows}x1024")
                text = output_of(peer, "--benchmark_format=json", f"--benchmark_filter=/{rows}$")
                pairs.append((median(ours), json.loads(text)["benchmarks"][0]["real_time"] / 1e9))
            report_ratios(f"softmax of {rows}x1024, against Google Benchmark", pairs)


def revisions() -> None:
    """The second commit gives an imported module 21 matrix products in place of 20."""
    model = "import torch, layers\ndef build():\n    return layers.chain, torch.eye(256)\n"
    layers = "def chain(x):\n    for _ in range({}):\n        y = x @ x\n    return y\n"
    with tempfile.TemporaryDirectory() as folder:
        git = ("git", "-C", folder, "-c", "user.name=bench", "-c", "user.email=bench@example.com")
        output_of(*git, "init")
        Path(folder, "model.py").write_text(model)
        for products in (20, 21):
            Path(folder, "layers.py").write_text(layers.format(products))
            output_of(*git, "add", ".")
            output_of(*git, "commit", "-m", "change")
        Path(folder, "notes.txt").touch()
        before = output_of(*git, "status", "--ignored")
        for other in ("HEAD~1", "."):
            flags = ("--vary", f"rev={other},HEAD", "--set", "threads=1", "--fail-if-slower", "2%")
            command = [PROGRAM, "run", "model.py:build", *flags, "--device", "cpu", "--quiet"]
            for _ in range(PAIRS):
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                print(f"HEAD against {other}: status {done.returncode}", done.stderr.strip())
        print("git status is unchanged:", output_of(*git, "status", "--ignored") == before)


def openvino() -> None:
    peer = Path(sys.executable).parent / "benchmark_app"
    reviews = ("--data", ROOT / "examples/reviews.csv", "--agree", "labels")
    for target, inputs in (("timm:resnet18.a1_in1k", ()), (DISTILBERT, reviews)):
        sides = (target, f"{target}@backend=openvino,dtype=fp32", f"{target}@backend=openvino")
        (case,) = measure("run", *sides, *inputs)["cases"]
        for row, one in zip(case["contenders"][1:], case["comparisons"], strict=True):
            found = {key: one["outputs"].get(key) for key in ("agree", "rows_agreeing", "rel_l2")}
            print(target, row["precision"], f"{one['speedup']:.2f}x", found)
        with tempfile.TemporaryDirectory() as folder:
            only_row(sides[2], *inputs, "--keep", folder, "--iterations", 1)
            (model,) = Path(folder).glob("*.onnx")
            pairs = []
            for _ in range(PAIRS):
                ours = only_row(model, "--set", "backend=openvino", "--max-time", "4s")
                text = output_of(peer, "-m", model, "-hint", "latency", "-api", "sync", "-t", 4)
                pairs.append((median(ours), float(re.findall(r"Median: +(\S+) ms", text)[0]) / 1e3))
            report_ratios(f"{target}, against benchmark_app", pairs)


def softmax() -> None:
    mine = f"{KERNELS}/softmax.cu:mine"
    theirs = (f"{KERNELS}/softmax.py:reference", f"{KERNELS}/softmax_triton.py:softmax")
    wrong = f"{mine}@define.FORGET_OTHER_THREADS=1"
    flags = ("--shape", "4096x4096", "--names", "PyTorch,Triton,mine,planted")
    subprocess.run([PROGRAM, "run", *theirs, mine, wrong, *flags], check=True)


def spin() -> None:
    from small_kernels import SPINS, nvbench

    vary = ("--vary", f"define.MICROSECONDS={','.join(map(str, SPINS))}")
    flags = ("--shape", 1, "--iterations", 100, "--repeats", 1)
    (case,) = measure("run", f"{ROOT}/bench/kernels/spin.cu:spin", *vary, *flags)["cases"]
    print("spins", SPINS)
    for name in ("kernel_net", "kernel"):
        print(name, *(f"{median(row, name) * 1e6:.2f}" for row in case["contenders"]), flush=True)
    for name, times in nvbench().items():
        print(name, *(f"{seconds * 1e6:.2f}" for seconds in times))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cpp, revisions, openvino, softmax, spin)}
    for part_name in sys.argv[1:] or ("cpp", "revisions", "openvino"):
        parts[part_name]()
