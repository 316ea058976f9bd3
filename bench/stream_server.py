"""A chat server that streams on a fixed schedule, and keeps the truth about it.

It takes each request's arrival from the kernel's timestamp and notes when it writes the first
token, so its record holds even when it runs late.
"""

import contextlib
import dataclasses
import heapq
import os
import re
import select
import socket
import struct
import time
from multiprocessing.connection import Connection
from pathlib import Path

from scripted_server import chunked, event, response

TOKENS, TTFT, GAP = 20, 0.2, 0.1
SO_TIMESTAMPNS = 35
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
CHUNK = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
TOKEN = event(CHUNK | {"choices": [{"index": 0, "delta": {"content": " word"}}]})
USAGE = {"prompt_tokens": 1, "completion_tokens": TOKENS, "total_tokens": TOKENS + 1}
END = event(CHUNK | {"choices": [], "usage": USAGE}) + chunked(b"data: [DONE]\n\n") + chunked(b"")


@dataclasses.dataclass
class Truth:
    ttfts: list[float] = dataclasses.field(default_factory=list)
    first_arrival: float = 0
    client_cpu: float = 0
    """Seconds, from the first request to the last token."""


def cpu_of_session(session: int) -> float:
    """Of every thread that lives, to the nanosecond."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(process.name)) == session:
                total += sum(
                    int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat")
                )
    return total / 1e9


def is_whole(request: bytearray) -> bool:
    end = request.find(b"\r\n\r\n")
    length = re.search(rb"content-length: *(\d+)", request[:end], re.I)
    return end >= 0 and len(request) - end - 4 >= (int(length[1]) if length else 0)


def serve(listener: socket.socket, control: Connection, requests: int, core: int) -> None:
    """Reads the client's session id from `control`, and sends its `Truth` back."""
    os.sched_setaffinity(0, {core})
    listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    control.send("ready")
    session = control.recv()
    poller = select.epoll()
    poller.register(listener, select.EPOLLIN)
    clients: dict[int, tuple[socket.socket, bytearray]] = {}
    due: list[tuple[float, int, int, float]] = []
    truth, finished = Truth(), 0
    while True:
        for descriptor, _ in poller.poll(max(0, due[0][0] - time.time()) if due else -1):
            if descriptor == listener.fileno():
                client = listener.accept()[0]
                clients[client.fileno()] = (client, bytearray())
                poller.register(client, select.EPOLLIN)
                continue
            client, request = clients[descriptor]
            data = b""
            with contextlib.suppress(OSError):
                data, notes, _, _ = client.recvmsg(65536, 64)
            request += data
            if not data:
                poller.unregister(client)
            elif is_whole(request):
                if request.startswith(b"GET"):
                    client.send(response({"data": [{"id": "m"}]}))
                elif b'"max_tokens":1,' in request[-200:]:  # infermeter calibrates with these.
                    client.send(HEAD + TOKEN + END)
                else:
                    seconds, nanoseconds = struct.unpack("ll", notes[0][2])
                    arrival = seconds + nanoseconds / 1e9
                    heapq.heappush(due, (arrival + TTFT, descriptor, 1, arrival))
                    if not truth.first_arrival:
                        truth.first_arrival, truth.client_cpu = arrival, -cpu_of_session(session)
                request.clear()
        while due and due[0][0] <= time.time():
            when, descriptor, token, arrival = heapq.heappop(due)
            if token == 1:
                truth.ttfts.append(time.time() - arrival)
            if token < TOKENS:
                heapq.heappush(due, (when + GAP, descriptor, token + 1, arrival))
            elif (finished := finished + 1) == requests:
                truth.client_cpu += cpu_of_session(session)
                control.send(truth)
            with contextlib.suppress(OSError):
                clients[descriptor][0].send(
                    (HEAD if token == 1 else b"") + TOKEN + (END if token == TOKENS else b"")
                )
