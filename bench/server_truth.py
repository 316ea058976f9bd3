"""`load`'s figures beside what real servers, and a proxy in front of one, say of the same requests.

Arguments choose among tpot, overload and images. `image_ab.py` is in no package: set IMAGE_AB to
its path to have its ratio too.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import ROOT, measure, median
from real_servers import llama_cpp, llama_cpp_timings, nginx, sglang

PROMPTS = ROOT / "examples/suites/prompts.txt"
CHAT = ("--api", "chat", "--prompt-file", PROMPTS)


def tpot(folder: Path) -> None:
    log = folder / "llama.log"
    flags = ("--vary", "max_tokens=16,32", "--requests", 200, "--concurrency", "1,4")
    with llama_cpp("q8", log) as port:
        result = measure("load", f"127.0.0.1:{port}", *CHAT, *flags)
    timings = llama_cpp_timings(log)
    for case in result["cases"]:
        for row in case["contenders"]:
            # The server's total for a request is in both records, and so finds it in the log.
            same = [
                min(timings, key=lambda entry: abs(entry[0] - total))
                for total in row["metrics"]["server"]["samples"]
            ]
            own = statistics.median(seconds / (n - 1) for _, seconds, n in same if n > 1)
            print(
                f"{case['name']} {row['name']}: {row['requests']['failed']} failed; tpot "
                f"{1e3 * median(row, 'tpot'):.2f} ms, its own {1e3 * own:.2f} ms, "
                f"ratio {median(row, 'tpot') / own:.4f}"
            )


def overload(folder: Path) -> None:
    flags = (*CHAT, "--max-tokens", 16, "--set", "ignore_eos=true", "--unique-prompts")
    with llama_cpp("q8", folder / "llama.log") as port:
        full = measure("load", f"127.0.0.1:{port}", *flags, "--concurrency", 4, "--requests", 48)
        capacity = full["cases"][0]["contenders"][0]["throughput"]
        relay = f"""location /v1/chat {{ proxy_pass http://127.0.0.1:{port}; proxy_http_version 1.1;
            proxy_buffering off; proxy_read_timeout 600; access_log {folder}/times times; }}"""
        with nginx(folder, relay) as proxy:
            load = ("--model", "m", "--rate", f"{2 * capacity:.2f}", "--duration", "20s")
            result = measure("load", f"127.0.0.1:{proxy}", *flags, *load)
    (row,) = result["cases"][0]["contenders"]
    logged = np.loadtxt(folder / "times")[-row["requests"]["ok"] :]
    ours, theirs = row["metrics"]["latency"]["p95"], np.percentile(logged, 95)
    codes = [warning["code"] for warning in result["cases"][0]["warnings"]]
    print(
        f"{len(logged)} requests at twice {capacity:.2f} a second: p95 {ours:.2f} s, the proxy's "
        f"{theirs:.2f} s, ratio {ours / theirs:.3f}; warnings {codes}"
    )


def images(folder: Path) -> None:
    flags = ["--prompt-file", str(PROMPTS), "--width", "128", "--height", "128", "--steps", "4"]
    with sglang() as port:
        flags += ["--server-url", f"http://127.0.0.1:{port}"]
        (found,) = measure("load", *flags, "--vary", "use_pe=false,true")["cases"][0]["comparisons"]
        low, high = (1 / end for end in reversed(found["ci95"]))
        print(
            f"use_pe takes {1 / found['speedup']:.2f}x [{low:.2f}, {high:.2f}]: {found['verdict']}"
        )
        if script := os.environ.get("IMAGE_AB"):
            subprocess.check_output([sys.executable, script, *flags], cwd=folder)
            (saved,) = folder.glob("*.json")
            passes = json.loads(saved.read_text())
            off, on = (passes[f"use_pe_{word}"]["avg_success_time"] for word in ("false", "true"))
            print(f"image_ab.py: {on / off:.2f}x")


if __name__ == "__main__":
    for part in (tpot, overload, images):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
