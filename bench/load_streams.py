"""1,000 streams beside AIPerf and guidellm: the client's CPU for a token, its error in the time to
the first, and how soon it starts. The client has one core and the server another."""

import dataclasses
import json
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import PROGRAM, ROOT, Row
from stream_server import TOKENS, Truth, serve

STREAMS, REQUESTS = 1000, 5000
LONG_PROMPT, LONG_STREAMS, LONG_REQUESTS = 50_000, 100, 500
SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
AIPERF = os.environ.get("AIPERF", str(ROOT / ".venv/aiperf/bin/aiperf"))
GUIDELLM = str(Path(sys.executable).parent / "guidellm")
TOKENIZER = "openai-community/gpt2"


@dataclasses.dataclass
class Client:
    program: str
    arguments: str
    """With {url}, {streams}, {requests} and {tokens} in it; run in an empty folder."""
    ttft: Callable[[Path], float]


def our_ttft(folder: Path) -> float:
    row = json.loads((folder / "r.json").read_text())["cases"][0]["contenders"][0]
    assert row["output_tokens"] == TOKENS * row["requests"]["ok"]
    return float(row["metrics"]["ttft"]["median"])


def aiperf_ttft(folder: Path) -> float:
    report = json.loads((folder / "out/profile_export_aiperf.json").read_text())
    return float(report["time_to_first_token"]["p50"]) / 1e3


def guidellm_ttft(folder: Path) -> float:
    metrics = json.loads((folder / "r.json").read_text())["benchmarks"][0]["metrics"]
    return float(metrics["time_to_first_token_ms"]["successful"]["median"]) / 1e3


CLIENTS = {
    "infermeter": Client(
        PROGRAM,
        "load {url} --api chat --model m --input-tokens {tokens} --warmup 0 "
        "--concurrency {streams} --requests {requests} -o r.json",
        our_ttft,
    ),
    "AIPerf": Client(
        AIPERF,
        f"profile --url {{url}} --model m --endpoint-type chat --streaming "
        f"--concurrency {{streams}} --request-count {{requests}} --isl {{tokens}} "
        f"--tokenizer {TOKENIZER} --use-server-token-count "
        "--no-gpu-telemetry --no-server-metrics --ui none --artifact-dir out",
        aiperf_ttft,
    ),
    "guidellm": Client(
        GUIDELLM,
        f"run --backend kind=openai_http,target={{url}},model=m "
        f"--profile kind=concurrent,streams={{streams}} "
        f"--constraint kind=max_requests,count={{requests}} "
        f"--data kind=synthetic_text,prompt_tokens={{tokens}},output_tokens={TOKENS} "
        f"--tokenizer kind=huggingface_auto,model={TOKENIZER} "
        "--output kind=json,path=r.json --disable-console",
        guidellm_ttft,
    ),
}


def trial(name: str, streams: int, requests: int, tokens: int = 8) -> dict[str, float]:
    client = CLIENTS[name]
    with (
        socket.create_server(("127.0.0.1", 0), backlog=4096) as listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        ours, theirs = multiprocessing.Pipe()
        server = multiprocessing.Process(
            target=serve, args=(listener, theirs, requests, SERVER_CORE), daemon=True
        )
        server.start()
        ours.recv()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [
            "taskset",
            "-c",
            str(CLIENT_CORE),
            client.program,
            *client.arguments.format(
                url=url, streams=streams, requests=requests, tokens=tokens
            ).split(),
        ]
        start = time.time()
        with subprocess.Popen(
            command,
            cwd=folder,
            start_new_session=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            ours.send(process.pid)
            output = process.communicate(timeout=900)[0]
        assert process.returncode == 0, output[-3000:]
        assert ours.poll(5), f"{name} did not send all its requests: {output[-3000:]}"
        truth: Truth = ours.recv()
        server.terminate()
        return {
            "cpu": 1e6 * truth.client_cpu / (TOKENS * requests),
            "ttft": 1e3 * abs(client.ttft(Path(folder)) - statistics.median(truth.ttfts)),
            "start": 1e3 * (truth.first_arrival - start),
        }


def time_of_help(program: str) -> float:
    start = time.perf_counter()
    subprocess.run([program, "--help"], check=True, capture_output=True)
    return time.perf_counter() - start


def figures_of(name: str) -> dict[str, float]:
    """Start-up is taken with one stream, so that it leaves out opening a thousand connections."""
    helps = [time_of_help(CLIENTS[name].program) for _ in range(3)]
    start = {"start": trial(name, 1, 1)["start"], "help": 1e3 * statistics.median(helps)}
    if name != "guidellm":
        start["long"] = trial(name, LONG_STREAMS, LONG_REQUESTS, LONG_PROMPT)["cpu"]
    return trial(name, STREAMS, REQUESTS) | start


def main() -> None:
    peers = {name: figures_of(name) for name in sys.argv[1:] or CLIENTS}
    own = peers.pop("infermeter")
    for key, question, limit in (
        ("cpu", "Client CPU for a streamed token, in µs", None),
        ("long", "The same, with prompts of 50,000 tokens", None),
        ("ttft", "Error of the median `ttft` at 1,000 streams, in ms", None),
        ("start", "From the command to its first request, in ms", 50),
        ("help", "`--help`, in ms", 50),
    ):
        known = {name: figures[key] for name, figures in peers.items() if key in figures}
        theirs = {name: f"{figure:,.1f}" for name, figure in known.items()}
        part, words = (10, "a tenth") if key == "ttft" else (30, "a thirtieth")
        bound = limit or min(known.values(), default=0) / part
        print(
            Row(
                question,
                f"{own[key]:.3g}",
                theirs,
                f"under {limit}" if limit else words,
                own[key] <= bound,
            )
        )


if __name__ == "__main__":
    main()
