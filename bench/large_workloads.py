"""How punctually a long trace is sent, and what it takes to start on a large ShareGPT file.

python bench/large_workloads.py [trace] [sharegpt]
"""

import contextlib
import json
import multiprocessing
import os
import random
import re
import select
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from harness import PROGRAM, ROOT
from scripted_server import response
from stream_server import SO_TIMESTAMPNS, is_whole

REQUESTS, RATE = 100_000, 2000
FILE_BYTES = 600e6
REPLY = response({"choices": [{"text": "a"}]})


def note_arrivals(listener: socket.socket, control: Connection) -> None:
    """Answers at once. When asked, it gives the kernel's time of each request, by its number."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    poller = select.epoll()
    for source in (listener, control):
        poller.register(source, select.EPOLLIN)
    clients: dict[int, tuple[socket.socket, bytearray]] = {}
    arrivals: dict[int, float] = {}
    while True:
        for descriptor, _ in poller.poll():
            if descriptor == control.fileno():
                control.send(arrivals)
                return
            if descriptor == listener.fileno():
                client = listener.accept()[0]
                clients[client.fileno()] = (client, bytearray())
                poller.register(client, select.EPOLLIN)
                continue
            client, request = clients[descriptor]
            data, notes, _, _ = client.recvmsg(65536, 64)
            request += data
            if not data:
                poller.unregister(client)
            elif is_whole(request):
                seconds, nanoseconds = struct.unpack("ll", notes[0][2]) if notes else (0, 0)
                length = re.search(rb'"max_tokens":(\d+)', request[-200:])
                arrivals[int(length[1]) if length else 0] = seconds + nanoseconds / 1e9
                client.send(REPLY)
                request.clear()


@contextlib.contextmanager
def loading(arrivals: dict[int, float], folder: Path) -> Iterator[list[str]]:
    """Yields the start of a command for a server of our own, and fills `arrivals` afterwards."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=note_arrivals, args=(listener, theirs), daemon=True).start()
        flags = f"--api chat --model m --no-stream --warmup 0 -q -o {folder}/r.json".split()
        yield [PROGRAM, "load", f"127.0.0.1:{listener.getsockname()[1]}", *flags]
        ours.send("done")
        arrivals |= ours.recv()


def trace(folder: Path) -> None:
    draw, now, due = random.Random(0), 0.0, {}
    with open(folder / "trace.jsonl", "w") as file:
        # The length of its reply tells the server which request it has.
        for number in range(2, REQUESTS + 2):
            due[number] = now = now + draw.expovariate(RATE)
            row = {
                "timestamp": 1e3 * now,
                "input_length": draw.randint(50, 2000),
                "output_length": number,
            }
            print(json.dumps(row), file=file)
    arrivals: dict[int, float] = {}
    with loading(arrivals, folder) as command:
        subprocess.run(
            [*command, "--replay", folder / "trace.jsonl"], check=True, capture_output=True
        )
    offsets = [arrivals[number] - moment for number, moment in due.items()]
    start = min(offsets)
    late = sorted(1e3 * (offset - start) for offset in offsets)
    print(
        f"{len(late):,} requests: {sum(ms <= 1 for ms in late) / len(late):.2%} within 1 ms; "
        f"median {statistics.median(late):.3f} ms, p99 {late[len(late) * 99 // 100]:.3f} ms late"
    )


def sharegpt(folder: Path) -> None:
    draw, path = random.Random(0), folder / "sharegpt.json"
    text = (ROOT / "examples/reviews.csv").read_text()

    def message(index: int) -> dict[str, str]:
        start = draw.randrange(len(text) - 3000)
        return {
            "from": ("human", "gpt")[index % 2],
            "value": text[start : start + draw.randint(20, (500, 3000)[index % 2])],
        }

    with open(path, "w") as file:
        while file.tell() < FILE_BYTES:
            row = {"id": "x", "conversations": [message(i) for i in range(2 * draw.randint(0, 7))]}
            file.write(("," if file.tell() else "[") + json.dumps(row, indent=2))
        file.write("]")
    for flags in ([], ["--turns", "all"]):
        arrivals: dict[int, float] = {}
        with loading(arrivals, folder) as command:
            start = time.time()
            timed = [
                "/usr/bin/time",
                "-f",
                "%M",
                *command,
                "--prompt-file",
                str(path),
                "--requests",
                "1",
                *flags,
            ]
            done = subprocess.run(timed, check=True, capture_output=True, text=True)
        peak = 1024 * int(done.stderr.split()[-1])
        print(
            f"{path.stat().st_size / 1e6:.0f} MB {flags}: "
            f"the last request after {max(arrivals.values()) - start:.1f} s, "
            f"with a peak of {peak / path.stat().st_size:.2f} times the file"
        )


if __name__ == "__main__":
    for part in (trace, sharegpt):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as temporary:
                part(Path(temporary))
