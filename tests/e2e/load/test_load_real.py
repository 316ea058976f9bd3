"""`infermeter load` against servers that we did not write."""

import base64
import contextlib
import io
import json
import random
import select
import socket
import subprocess
import threading

import pytest
from PIL import Image
from real_servers import guidellm_mock, nginx

STATIC = "location / { error_page 405 =200 $uri; }"


def serve_image(folder, encoded, name="v1"):
    path = folder / name / "images/generations"
    path.parent.mkdir(parents=True)
    path.write_text('{"data": [{"b64_json": "' + encoded + '"}]}')


def test_real_images_from_nginx(infermeter, tmp_path):
    noise = Image.frombytes("RGB", (600, 400), random.Random(0).randbytes(720_000))
    forms = [("PNG", {}), ("JPEG", {"comment": bytes(40_000)}), ("JPEG", {"progressive": True})]
    forms += [("WEBP", {}), ("WEBP", {"lossless": True}), ("WEBP", {"xmp": b"<x/>"})]
    files = []
    for i, (kind, options) in enumerate(forms):
        noise.save(buffer := io.BytesIO(), kind, **options)
        files.append(buffer.getvalue())
        encoded = base64.b64encode(files[-1]).decode()
        serve_image(tmp_path, encoded.replace("/", "\\/") if i == 1 else encoded, f"{i}/v1")
    serve_image(tmp_path, encoded[:100_000] + "!" + encoded[100_001:], "6/v1")
    serve_image(tmp_path, base64.b64encode(bytes(999)).decode(), "7/v1")
    with nginx(tmp_path, STATIC) as port:
        urls = [f"http://127.0.0.1:{port}/{i}" for i in range(8)]
        outcome = infermeter(
            "load", *urls, "--prompt", "x", "--width", 600, "--height", 400, "--save-images", "out"
        )
    assert [path.read_bytes() for path in sorted(tmp_path.glob("out/*/*"))] == files
    assert "image-size" not in outcome.codes
    assert "base64" in outcome.rows[6]["error"]
    assert "not a PNG" in outcome.rows[7]["error"]


def test_connections_that_nginx_closes_while_idle(infermeter, tmp_path):
    with nginx(tmp_path, "keepalive_timeout 20ms; location / { return 200 ok; }") as port:
        outcome = infermeter(
            "load",
            f"127.0.0.1:{port}",
            "--api",
            "raw",
            "--rate",
            8,
            "--arrivals",
            "even",
            "--requests",
            10,
        )
    assert outcome.ok().rows[0]["requests"]["ok"] == 10


@pytest.fixture
def https(tmp_path):
    pem = tmp_path / "server.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    subprocess.run(
        [*command.split(), "-addext", "subjectAltName=DNS:localhost", "-keyout", pem, "-out", pem],
        check=True,
        capture_output=True,
    )
    (tmp_path / "body.json").write_text(json.dumps({"data": "x" * 500_000}))
    with nginx(tmp_path, STATIC, pem) as port:
        yield port


def test_tls_is_verified(infermeter, https):
    def load(host, *flags):
        return infermeter(
            "load",
            f"https://{host}:{https}/body.json",
            "--body",
            "body.json",
            "--concurrency",
            4,
            *flags,
        )

    assert load("localhost", "--cacert", "server.pem").ok().rows[0]["requests"]["ok"] == 100
    assert "not trusted" in load("localhost").rows[0]["error"]
    assert "mismatch" in load("127.0.0.1", "--cacert", "server.pem").rows[0]["error"]


def test_tls_through_a_proxy(infermeter, https):
    asked = []

    def relay(listener):
        with (
            listener.accept()[0] as client,
            socket.create_connection(("127.0.0.1", https)) as upstream,
        ):
            asked.append(client.recv(4096).split(b"\r\n")[0].decode())
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            with contextlib.suppress(OSError):
                while data := (source := select.select([client, upstream], [], [])[0][0]).recv(
                    65536
                ):
                    (upstream if source is client else client).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        proxy = {
            "https_proxy": f"127.0.0.1:{listener.getsockname()[1]}",
            "no_proxy": "",
            "NO_PROXY": "",
        }
        url = f"https://localhost:{https}/body.json"
        infermeter(
            "load", url, "--api", "raw", "--cacert", "server.pem", "--requests", 5, env=proxy
        ).ok()
    assert asked == [f"CONNECT localhost:{https} HTTP/1.1"]


def test_guidellms_mock(infermeter):
    with guidellm_mock("--ttft-ms", "20", "--itl-ms", "1", "--request-latency", "0.01") as port:
        for api in ("chat", "completions"):
            flags = ("--api", api, "--prompt", "hello", "--max-tokens", 8, "--requests", 4)
            streamed, whole = (
                infermeter("load", f"127.0.0.1:{port}", *flags, "--vary", "stream=true,false")
                .ok()
                .rows
            )
            assert streamed["metrics"]["ttft"]["min"] >= 0.019
            assert 0 < streamed["output_tokens"] <= 32
            assert 0 < whole["output_tokens"] <= 32
