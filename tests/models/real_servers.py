"""Servers that others wrote, started on loopback for the length of a `with` block."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(2400):
                assert process.poll() is None, f"{command} ended"
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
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
