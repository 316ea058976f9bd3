"""An OpenAI-style server whose timing and faults are chosen by fields of the request.

`delay`, `ttft`, `gap` are seconds; `fault` names a misbehaviour and `every` its period; `serial`
makes requests queue; `drift` makes the speed wander; `hang_up` closes the connection after a
stream; `cached` is the number of prompt tokens, of 100, that it says its cache held.
"""

import asyncio
import base64
import contextlib
import json
import math
import socket
import struct
import threading
import time
import zlib


def png(width, height, salt=b""):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(height * (1 + (width + 7) // 8))))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + pixels
        + chunk(b"tEXt", b"Comment\0" + salt)
        + chunk(b"IEND", b"")
    )


def response(body, status=200):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)


def chunked(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def event(document):
    return chunked(b"data: %b\n\n" % json.dumps(document).encode())


CANNED = {
    "sglang": response({"detail": "bad size"}, 400),
    "openai": response({"error": {"message": "Unknown parameter"}}, 400),
    "sdcpp": response({"error": "no context"}, 500),
    "page": response(b"<html><head><title>502 Bad Gateway</title></head></html>", 502),
    "page200": response(b"<html><title>Log in</title></html>"),
    "empty": response({"data": []}),
    "garbage": b"SSH-2.0-OpenSSH\r\n\r\n",
    "huge": response(bytes(300_000)),
    "moved": b"HTTP/1.1 308 X\r\nLocation: https://there/v1?sig=1\r\nContent-Length: 0\r\n\r\n",
    "gzip": b"HTTP/1.1 200 X\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\n\x1f\x8b",
    "unknown": response({"error": {"message": "Unknown parameter: 'guidance_scale'."}}, 400),
    "crash": response(b"Internal Server Error", 500),
}


class Server:
    """Runs on a thread of its own. `requests` holds each one's line, headers and body."""

    def __init__(self, host="127.0.0.1", port=0):
        self.requests = []
        self.connections = 0
        self.on_request = lambda body: None
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._socket = socket.create_server((host, port), family=family, backlog=4096)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
        self._started = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._main(),), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._started.wait()
        return self

    def __exit__(self, *_):
        self.stop()
        self._thread.join()

    def stop(self):
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._stop.set)

    @property
    def bodies(self):
        """Of the measured requests."""
        return [body for _, _, body in self.requests if body and "Warm-up" not in str(body)]

    async def _main(self):
        self._loop, self._stop, self._queue = (
            asyncio.get_running_loop(),
            asyncio.Event(),
            asyncio.Lock(),
        )
        server = await asyncio.start_server(self._serve, sock=self._socket, backlog=4096)
        self._started.set()
        await self._stop.wait()
        server.close()

    async def _serve(self, reader, writer):
        self.connections += 1
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(
            ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError
        ):
            while await self._exchange(reader, writer):
                await writer.drain()
        writer.close()

    async def _exchange(self, reader, writer):
        line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(header.split(": ", 1) for header in lines)
        body = json.loads(await reader.readexactly(int(headers.get("Content-Length", 0))) or "{}")
        if line.startswith("GET /metrics"):
            writer.write(response({}, 404))
            return True
        self.requests.append((line, headers, body))
        self.on_request(body)
        if "/models" in line:
            writer.write(response({"data": [{"id": "scripted"}]}))
            return True
        fault = body.get("fault") if len(self.requests) % body.get("every", 1) == 0 else None
        if "Warm-up" in str(body):
            fault = None
        if delay := body.get("delay", 0):
            async with self._queue if body.get("serial") else contextlib.nullcontext():
                await asyncio.sleep(
                    delay * (1 + body.get("drift", 0) * math.sin(3 * time.monotonic()))
                )
        if fault == "echo":
            writer.write(response({"error": f"bad key {headers['Authorization']}"}, 401))
        elif fault == "quote":
            writer.write(response({"error": f"bad request {json.dumps(body)}"}, 400))
        elif fault in CANNED:
            writer.write(CANNED[fault])
        elif fault == "reset":
            writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
        elif fault == "idle" and self.connections == 1:
            writer.write(b"HTTP/1.1 408 X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
        elif fault == "drop":
            pass
        elif fault == "stall":
            await asyncio.sleep(60)
        elif fault == "cut":
            writer.write(response(bytes(1000))[:-10])
        elif body.get("stream"):
            await self._stream(body, fault, writer)
        elif "size" in body:
            writer.write(response(self._images(body, fault)))
        else:
            writer.write(response({"choices": [{"text": "hi"}], "usage": {"completion_tokens": 1}}))
        if fault == "crash" or (body.get("stream") and body.get("hang_up")):
            # Like uvicorn and llama.cpp, it gives no notice, and takes a moment.
            await asyncio.sleep(0.005)
            return False
        return fault not in ("reset", "drop", "cut", "close")

    def _images(self, body, fault):
        width, height = (8, 8) if fault == "small" else map(int, body["size"].split("x"))
        image = png(width, height, f"{body['prompt']} {body.get('use_pe')}".encode())
        data = [{"b64_json": base64.b64encode(image).decode()}] * body["n"]
        return {"data": data, "inference_time_s": 0.25, "peak_memory_mb": 100}

    async def _stream(self, body, fault, writer):
        """Two tokens a chunk, after a chunk with only a role."""
        start = self._loop.time()
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        writer.write(event({"choices": [{"delta": {"role": "assistant", "content": ""}}]}))
        for i in range(body["max_tokens"] // 2):
            await asyncio.sleep(
                start + body.get("ttft", 0) + i * body.get("gap", 0) - self._loop.time()
            )
            writer.write(event({"choices": [{"delta": {"content": "two tokens"}}]}))
        if fault == "pause":
            await asyncio.sleep(60)
        if fault == "midstream":
            writer.write(event({"error": {"message": "out of blocks"}}))
        if body.get("stream_options"):
            usage = {"prompt_tokens": 100, "completion_tokens": body["max_tokens"]}
            if "cached" in body:
                usage["prompt_tokens_details"] = {"cached_tokens": body["cached"]}
            writer.write(event({"choices": [], "usage": usage}))
        writer.write(chunked(b"data: [DONE]\n\n") + chunked(b""))
