"""Servers that `load` starts: their capacity and their answers, beside guidellm's sweep.

python bench/capacity.py [weights] [gate] [long] [guidellm] [images]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import PROGRAM, measure
from real_servers import SCRIPTS, llama_cpp, sglang

LLAMA = ("--launch", f"{SCRIPTS}/llama.sh {{weights}} {{port}} --metrics")
TRAFFIC = ("--api", "completions", "--input-tokens", "32", "--output-tokens", "8")
SEARCH = (*TRAFFIC, "--slo", "latency=5s", "--find-capacity")
# The small model serves dozens of requests a second, so a minute is a long run for it.
SMALL = (*LLAMA, "--set", "weights=mini", *TRAFFIC, "--slo", "latency=500ms")
RUNS = 10


def weights() -> None:
    start = time.monotonic()
    command = [PROGRAM, "load", *LLAMA, "--vary", "weights=f16,q8,q4", *SEARCH, "--check-answers"]
    subprocess.run([*command, "-o", "capacity.json", "-o", "capacity.html"], check=True)
    print(f"{time.monotonic() - start:.0f} s")


def gate() -> None:
    flags = (*TRAFFIC, "--concurrency", "4", "--requests", "4", "--answer-requests", "12")
    for other in ("f16", "mini"):
        sides = [f"--launch={SCRIPTS}/llama.sh {name} {{port}}" for name in ("f16", other)]
        command = [PROGRAM, "load", *sides, *flags, "--require-agreement"]
        with tempfile.TemporaryDirectory() as folder:
            statuses = [
                subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode
                for _ in range(RUNS)
            ]
        print(f"f16 against {other}: exit statuses {statuses}", flush=True)


def only_row(*arguments: object) -> dict[str, Any]:
    row: dict[str, Any] = measure("load", *arguments)["cases"][0]["contenders"][0]
    return row


def long() -> None:
    start = time.monotonic()
    found = only_row(*SMALL, "--find-capacity", "--max-time", "2m")["capacity"]
    print(f"{found['rate']:.3g} {found['ci95']} in {time.monotonic() - start:.0f} s", flush=True)
    for share in (0.85, 1.2):
        load = ("--rate", share * found["rate"], "--duration", "1m", "--max-error-rate", "100%")
        row = only_row(*SMALL, *load)
        print(f"at {share} times that, {row['attainment']:.1%} meet the limit", flush=True)


def guidellm() -> None:
    program = Path(sys.executable).parent / "guidellm"
    with tempfile.TemporaryDirectory() as folder, llama_cpp("mini", f"{folder}/log") as port:
        command = (
            "run --backend kind=openai_http,request_format=/v1/completions,"
            f"target=http://127.0.0.1:{port} --profile kind=sweep "
            "--data kind=synthetic_text,prompt_tokens=32,output_tokens=8 "
            "--tokenizer kind=huggingface_auto,model=HuggingFaceTB/SmolLM2-135M-Instruct "
            "--constraint kind=max_duration,seconds=12 --output kind=json,path=out.json"
        )
        start = time.monotonic()
        subprocess.run([program, *command.split()], cwd=folder, check=True, capture_output=True)
        print(f"guidellm's sweep: {time.monotonic() - start:.0f} s")
        for step in json.loads(Path(folder, "out.json").read_text())["benchmarks"]:
            metrics = step["metrics"]
            rate = metrics["requests_per_second"]["successful"]["mean"]
            p95 = metrics["request_latency"]["successful"]["percentiles"]["p95"]
            print(f"  {step['config']['strategy']['type_']}: {rate:.3g} a second, p95 {p95:.3g} s")


def images() -> None:
    flags = ("--api", "images", "--width", 64, "--height", 64, "--steps", 2, "--prompt", "a cat")
    with sglang() as port:
        url = f"http://127.0.0.1:{port}"
        sides = [f"{url}@use_pe={value}" for value in ("false", "false,side=2", "true")]
        (case,) = measure("load", *sides, *flags, "--requests", 2, "--check-answers")["cases"]
    for one in case["comparisons"]:
        if "outputs" in one:
            print(one["contender"], one["outputs"]["agree"], one["outputs"].get("reason", ""))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (weights, gate, long, guidellm, images)}
    for part_name in sys.argv[1:] or parts:
        parts[part_name]()
