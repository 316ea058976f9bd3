"""A server that counts tokens, caches prefixes and takes tensors, as real ones do.

A word is a token, and a chat's template adds `TEMPLATE`. A reply ends after three tokens unless
`ignore_eos` holds it. The attributes of `CountingServer` choose its limits and its faults.
"""

import dataclasses
import http.server
import json
import threading
import time

import numpy as np

TEMPLATE = 9


@dataclasses.dataclass
class Received:
    time: float
    path: str
    body: dict

    @property
    def text(self):
        return text_of(self.body)


def shared_length(first, second):
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))


def text_of(body):
    def text(content):
        return content if isinstance(content, str) else " ".join(p.get("text", "") for p in content)

    if "messages" in body:
        return "\n".join(text(message["content"]) for message in body["messages"])
    return body.get("prompt") or "\n".join(body.get("input", ()))


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, document, status=200, tail=b""):
        body = (document if isinstance(document, bytes) else json.dumps(document).encode()) + tail
        self.wfile.write(
            b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)
        )

    def do_GET(self):
        documents = {
            "/v1/models": {"data": [{"id": "counting"}]},
            "/v2": {"extensions": self.server.extensions},
            "/v2/models/double": {"inputs": self.server.inputs},
        }
        self.reply(
            documents.get(self.path, {"error": "unknown"}), 200 if self.path in documents else 404
        )

    def do_POST(self):
        arrival = time.monotonic()
        data = self.rfile.read(int(self.headers["Content-Length"]))
        length = int(self.headers.get("Inference-Header-Content-Length", len(data)))
        body = json.loads(data[:length])
        if self.path == "/v2/repository/index":
            return self.reply([{"name": "double"}])
        self.server.received.append(Received(arrival, self.path, body))
        self.server.on_request(body)
        if self.path.endswith("/infer"):
            return self.infer(body, data[length:])
        tokens = self.server.tokenize(text_of(body))
        if self.path.endswith("/embeddings"):
            vectors = [{"embedding": self.server.embed(text, body)} for text in body["input"]]
            return self.reply({"data": vectors, "usage": {"prompt_tokens": len(tokens)}})
        return self.generate(body, tokens)

    def infer(self, body, binary):
        (tensor,) = body["inputs"]
        x = np.frombuffer(binary, np.float32) if binary else np.array(tensor["data"], np.float32)
        tensor["values"] = x.reshape(tensor["shape"])
        y = x * np.float32(body.get("factor", 2))
        output = {"name": "y", "shape": tensor["shape"], "datatype": "FP32"}
        if not body.get("parameters", {}).get("binary_data_output"):
            return self.reply({"outputs": [output | {"data": y.tolist()}]})
        output["parameters"] = {"binary_data_size": y.nbytes}
        return self.reply({"outputs": [output]}, tail=y.tobytes())

    def generate(self, body, tokens):
        server = self.server
        count = len(tokens) + (TEMPLATE if "messages" in body else 0)
        if "ignore_eos" in body and server.refuses_ignore_eos:
            return self.reply({"error": {"message": "Unknown parameter: 'ignore_eos'."}}, 400)
        if count > server.context:
            message = f"This model's maximum context length is {server.context} tokens."
            return self.reply({"error": {"message": message}}, 400)
        cached = max((shared_length(tokens, old) for old in server.cache), default=0)
        server.cache.append(tokens)
        length = body["max_tokens"] if body.get("ignore_eos") else min(3, body["max_tokens"])
        usage = {"prompt_tokens": count, "completion_tokens": length}
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
        time.sleep(body.get("delay", 0))
        if not body.get("stream"):
            return self.reply({"choices": [server.answer(body, tokens)], "usage": usage})
        chunks = [{"choices": [{"delta": {"content": " word"}}]}] * length + [{"usage": usage}]
        events = b"".join(b"data: %b\n\n" % json.dumps(chunk).encode() for chunk in chunks)
        return self.reply(events + b"data: [DONE]\n\n")


class CountingServer(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received, self.cache = [], []
        self.on_request = lambda body: None
        self.tokenize = str.split
        self.embed = lambda text, body: [len(text), 1.0]
        self.answer = lambda body, tokens: {"message": {"content": f"reply {len(self.received)}"}}
        self.context = 10_000
        self.refuses_ignore_eos = False
        self.extensions = []
        self.inputs = [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that is killed leaves its connections broken."""

    @property
    def measured(self):
        """Leaves out the trial prompts, which ask for one token, and the warm-up."""
        return [
            one
            for one in self.received
            if "Warm-up" not in one.text and one.body.get("max_tokens") != 1
        ]
