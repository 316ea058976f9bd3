"""Time to first token at 1,000 streams, beside the server's own record of it.

The server takes each request's arrival from the kernel's timestamp and notes when it writes the
first token, so its record is the truth even when it runs late.
"""

import heapq
import multiprocessing
import os
import select
import socket
import statistics
import struct
import time
from multiprocessing.connection import Connection

from harness import measure, median
from scripted_server import chunked, event

STREAMS, REQUESTS, CHUNKS, TTFT, GAP = 1000, 10_000, 10, 0.2, 0.1
SO_TIMESTAMPNS = 35
HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
TOKENS = event({"choices": [{"delta": {"content": "two tokens"}}]})
END = (
    event({"usage": {"completion_tokens": 2 * CHUNKS}})
    + chunked(b"data: [DONE]\n\n")
    + chunked(b"")
)


def serve(listener: socket.socket, report: Connection, core: int) -> None:
    os.sched_setaffinity(0, {core})
    poller = select.epoll()
    poller.register(listener, select.EPOLLIN)
    clients: dict[int, socket.socket] = {}
    due: list[tuple[float, int, int, float]] = []
    truth: list[float] = []
    while due or len(truth) < REQUESTS:
        for descriptor, _ in poller.poll(max(0, due[0][0] - time.time()) if due else 30):
            if descriptor == listener.fileno():
                client = listener.accept()[0]
                clients[client.fileno()] = client
                poller.register(client, select.EPOLLIN)
                continue
            _, ((_, _, stamp),), _, _ = clients[descriptor].recvmsg(65536, 64)
            seconds, nanoseconds = struct.unpack("ll", stamp)
            arrival = seconds + nanoseconds / 1e9
            heapq.heappush(due, (arrival + TTFT, descriptor, 1, arrival))
        while due and due[0][0] <= time.time():
            when, descriptor, chunk, arrival = heapq.heappop(due)
            if chunk == 1:
                truth.append(time.time() - arrival)
            clients[descriptor].send(
                (HEAD if chunk == 1 else b"") + TOKENS + (END if chunk == CHUNKS else b"")
            )
            if chunk < CHUNKS:
                heapq.heappush(due, (when + GAP, descriptor, chunk + 1, arrival))
    report.send(truth[STREAMS:-STREAMS])


def main() -> None:
    server_core, client_core = sorted(os.sched_getaffinity(0))[:2]
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(
            target=serve, args=(listener, theirs, server_core), daemon=True
        ).start()
        os.sched_setaffinity(0, {client_core})
        url = f"127.0.0.1:{listener.getsockname()[1]}"
        flags = ("--api", "chat", "--model", "m", "--prompt", "x", "--warmup", 0, "--timeout", 30)
        result = measure("load", url, *flags, "--concurrency", STREAMS, "--requests", REQUESTS)
        row, truth = result["cases"][0]["contenders"][0], statistics.median(ours.recv())
    print(f"median ttft {median(row, 'ttft') * 1e3:.3f} ms, the server's own {truth * 1e3:.3f} ms")
    print(f"tokens {row['output_tokens']:,}, sent {2 * CHUNKS * REQUESTS:,}")


if __name__ == "__main__":
    main()
