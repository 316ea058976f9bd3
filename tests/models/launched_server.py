"""A server for `--launch` to start: launched_server.py PORT [KIND [ANYTHING...]].

It notes its start, its arguments and each request's keys in the file `events`.
"""

import fcntl
import json
import os
import subprocess
import sys
import threading
import time

from counting_server import CountingServer

port, kind = int(sys.argv[1]), [*sys.argv, "plain"][2]
one_at_a_time = threading.Lock()


def note(**event):
    with open("events", "a") as file:
        print(json.dumps(event | {"pid": os.getpid()}), file=file)


def on_request(body):
    note(keys=sorted(body))
    server.cache.clear()
    if kind == "dies" and len(server.received) > 5:
        print("the last words", file=sys.stderr, flush=True)
        os._exit(7)
    with one_at_a_time:
        time.sleep({"slow": 0.008}.get(kind, 0.002))


if kind == "broken":
    sys.exit("no such model")
if kind == "deaf":
    time.sleep(60)
if kind == "gpu":
    import torch

    weights = torch.empty(int(sys.argv[3]) << 30, dtype=torch.uint8, device="cuda")
if kind.startswith("large"):
    # The lock stands for a device whose memory holds one server.
    fcntl.flock(os.open("device", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
helper = subprocess.Popen(["sleep", "120"], start_new_session=True)
note(started=sys.argv[2:], helper=helper.pid)
server = CountingServer(port)
server.on_request = on_request
server.answer = lambda body, tokens: {"message": {"content": " ".join(tokens)}}
server.serve_forever()
