"""The workloads of `load` on real servers, beside AIPerf and perf_analyzer.

python bench/workloads.py [lengths] [aiperf] [cache] [embeddings] [kserve]

PERF_ANALYZER=PATH adds that program, which the package perf-analyzer has.
"""

import contextlib
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import measure, median
from load_streams import AIPERF
from real_servers import kserve_server, llama_cpp

PAIRS = 5
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextlib.contextmanager
def llama(model: str, *flags: str) -> Iterator[str]:
    with llama_cpp(model, os.devnull, "-c", "16384", *flags) as port:
        yield f"http://127.0.0.1:{port}"


def first_row(*arguments: object) -> dict[str, Any]:
    row: dict[str, Any] = measure("load", *arguments)["cases"][0]["contenders"][0]
    return row


def lengths() -> None:
    with llama("mini") as url:
        for api in ("chat", "completions"):
            for tokens in (128, 2000):
                flags = ("--api", api, "--input-tokens", tokens, "--output-tokens", 32)
                row = first_row(url, *flags, "--requests", 20)
                print(
                    f"{api}, {tokens} in and 32 out: "
                    f"{row['input_tokens'] / 20} and {row['output_tokens'] / 20}"
                )


def compare_in_pairs(names: list[str], pairs: list[list[list[float]]]) -> None:
    for i, name in enumerate(names):
        ours, theirs = (statistics.median(pair[side][i] for pair in pairs) for side in (0, 1))
        ratios = sorted(own[i] / other[i] for own, other in pairs)
        print(
            f"{name}: {ours:.4g} against {theirs:.4g}; ratios",
            *(f"{r:.3f}" for r in ratios),
            flush=True,
        )


def aiperf() -> None:
    tokens_in, tokens_out, requests = 128, 32, 12

    def ours(url: str) -> list[float]:
        flags = ("--input-tokens", tokens_in, "--output-tokens", tokens_out, "--requests", requests)
        row = first_row(url, "--api", "completions", *flags)
        return [1e3 * median(row, "ttft"), 1e3 * median(row, "tpot"), row["tokens_per_second"]]

    def theirs(url: str, seed: int) -> list[float]:
        command = (
            f"profile --url {url} --model m --endpoint-type completions --streaming "
            "--concurrency 1 "
            f"--isl {tokens_in} --osl {tokens_out} --extra-inputs ignore_eos:true "
            f"--random-seed {seed} "
            f"--request-count {requests} --warmup-request-count 1 --tokenizer {TOKENIZER} "
            "--use-server-token-count --no-gpu-telemetry --no-server-metrics "
            "--ui none --artifact-dir out"
        )
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([AIPERF, *command.split()], cwd=folder, check=True, capture_output=True)
            report = json.loads(Path(folder, "out/profile_export_aiperf.json").read_text())
        times = [report[name]["p50"] for name in ("time_to_first_token", "inter_token_latency")]
        return [*times, report["output_token_throughput"]["avg"]]

    with llama("q8") as url:
        pairs = [
            [ours(url), theirs(url, i)] if i % 2 else [theirs(url, i), ours(url)][::-1]
            for i in range(PAIRS)
        ]
    compare_in_pairs(["ttft in ms", "tpot in ms", "tokens a second"], pairs)


def cache() -> None:
    flags = ("--api", "completions", "--vary", "cache_prompt=false,true", "--metric", "ttft")
    with llama("q8") as url:
        for prefix in (224, 0):
            sizes = (
                "--shared-prefix",
                prefix,
                "--input-tokens",
                256 - prefix,
                "--output-tokens",
                2,
            )
            (case,) = measure("load", url, *flags, *sizes, "--requests", 30)["cases"]
            (found,) = (one for one in case["comparisons"] if one["metric"] == "ttft")
            shares = [
                f"{row['cached_tokens'] / row['input_tokens']:.0%}" for row in case["contenders"]
            ]
            print(
                f"prefix {prefix}: {found['verdict']}, {found['speedup']:.3f}x {found['ci95']}; "
                f"cached {shares}"
            )


def embeddings() -> None:
    with llama("q8", "--embeddings", "--pooling", "mean") as url:
        flags = ("--api", "embeddings", "--input-tokens", 32, "--batch", "1,8", "--requests", 12)
        for case in measure("load", url, *flags)["cases"]:
            (row,) = case["contenders"]
            print(
                f"{case['name']}: {1e3 * median(row):.0f} ms, "
                f"{row['input_tokens'] / 12} tokens, {row['requests']['failed']} failed"
            )


def kserve() -> None:
    def ours(address: str) -> list[float]:
        row = first_row(address, "--api", "kserve", "--shape", "1x256", "--duration", "3s")
        return [1e6 * median(row), row["throughput"]]

    def theirs(address: str) -> list[float]:
        command = (
            f"-m affine -u {address} --shape x:1,256 "
            "--measurement-interval 1000 --stability-percentage 999 -f report.csv"
        )
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                [os.environ["PERF_ANALYZER"], *command.split()],
                cwd=folder,
                check=True,
                capture_output=True,
            )
            (report,) = csv.DictReader(Path(folder, "report.csv").read_text().splitlines())
        return [float(report["p50 latency"]), float(report["Inferences/Second"])]

    for name in ("mlserver", "triton"):
        with kserve_server(name) as port:
            address = f"127.0.0.1:{port}"
            print(f"{name}: median in µs, and requests a second:", ours(address))
            # perf_analyzer needs a model's configuration, which only Triton gives.
            if name == "triton" and "PERF_ANALYZER" in os.environ:
                compare_in_pairs(
                    ["median in µs", "requests a second"],
                    [[ours(address), theirs(address)] for _ in range(PAIRS)],
                )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lengths, aiperf, cache, embeddings, kserve)}
    for part_name in sys.argv[1:] or parts:
        parts[part_name]()
