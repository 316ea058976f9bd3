"""Servers that others wrote, started on loopback for the length of a `with` block."""

import contextlib
import http.client
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent.parent / "servers"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_ready(port, path):
    with (
        contextlib.suppress(OSError),
        contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as link,
    ):
        link.connect()
        if path is not None:
            link.request("GET", path)
        return path is None or link.getresponse().status == 200
    return False


@contextlib.contextmanager
def serving(command, port, ready_path=None, log=subprocess.DEVNULL):
    """Waits until the port is open or, with `ready_path`, until that path answers."""
    with subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            deadline = time.monotonic() + 300
            while not is_ready(port, ready_path):
                assert process.poll() is None, f"{command} ended"
                assert time.monotonic() < deadline, f"{command} did not start"
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def nginx(folder, locations, certificate=None, prefix=(), workers=1):
    """Yields the port. `certificate` is a PEM file that also holds its key."""
    port = free_port()
    tls = (
        f"ssl; ssl_certificate {certificate}; ssl_certificate_key {certificate}"
        if certificate
        else f"backlog=4096 {'reuseport' if workers > 1 else ''}"
    )
    paths = " ".join(
        f"{kind}_temp_path {folder};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    processes = f"worker_processes {workers}" if workers > 1 else "master_process off"
    (folder / "nginx.conf").write_text(f"""
        daemon off; {processes}; pid {folder}/pid; error_log {folder}/errors;
        events {{ worker_connections 4096; }}
        http {{ access_log off; sendfile on; keepalive_requests 100000000; {paths}
                log_format times '$request_time';
                server {{ listen 127.0.0.1:{port} {tls}; root {folder}; {locations} }} }}""")
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with serving([*prefix, program, "-e", "stderr", "-c", folder / "nginx.conf"], port):
        yield port


@contextlib.contextmanager
def guidellm_mock(*flags):
    port = free_port()
    program = Path(sys.executable).parent / "guidellm"
    with serving(
        [program, "mock-server", "--host", "127.0.0.1", "--port", str(port), *flags], port
    ):
        yield port


@contextlib.contextmanager
def llama_cpp(model, log_path, *flags):
    """Yields the port. `model` is f16, q8, q4 or mini, and the first use installs them all."""
    subprocess.run([SCRIPTS / "llama.sh", "install"], check=True)
    port = free_port()
    command = [SCRIPTS / "llama.sh", model, str(port), *flags]
    with open(log_path, "w") as log, serving(command, port, "/health", log):
        yield port


def llama_cpp_timings(log_path):
    """For each request in the log: its seconds in all and of generating, and its tokens."""
    pattern = r"prompt eval time = *([\d.]+) ms.*\n.* eval time = *([\d.]+) ms / *(\d+) tokens"
    found = re.findall(pattern, Path(log_path).read_text(errors="replace"))
    return [((float(a) + float(b)) / 1e3, float(b) / 1e3, int(n)) for a, b, n in found]


@contextlib.contextmanager
def kserve_server(name):
    """Yields the port of mlserver or triton, whose model `affine` gives 2x + 1 for two axes."""
    subprocess.run([SCRIPTS / f"{name}.sh", "install"], check=True)
    port = free_port()
    with serving([SCRIPTS / f"{name}.sh", str(port)], port, "/v2/models/affine/ready"):
        yield port


@contextlib.contextmanager
def sglang():
    """Yields the port of an ERNIE-Image pipeline with tiny random weights. It takes 6 GB."""
    subprocess.run([SCRIPTS / "sglang.sh", "install"], check=True)
    port = free_port()
    with serving([SCRIPTS / "sglang.sh", str(port)], port, "/health"):
        yield port
