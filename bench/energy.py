"""Joules by `--energy`, beside a long plain loop between two readings of the GPU's counter.

python bench/energy.py [calls] [server]

A warmer card draws more, so there is a loop before the measurement and one after it.
"""

import ctypes
import http.client
import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from harness import MODELS, measure, median
from real_servers import free_port, serving

LOOP_SECONDS = 20
# A short prompt leaves the GPU waiting for the server's Python, whose speed wanders by a fifth.
PROMPT_TOKENS = 8192
PROMPT = "word " * PROMPT_TOKENS
OUTPUT_TOKENS = 16


def joules_in_a_plain_loop(call: Callable[[], object]) -> float:
    nvml, card, counter = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))
    call()
    readings = []
    for length in (1, LOOP_SECONDS):
        count, end = 0, time.monotonic() + length
        while time.monotonic() < end:
            call()
            count += 1
        nvml.nvmlDeviceGetTotalEnergyConsumption(card, ctypes.byref(counter))
        readings.append(counter.value / 1e3)
    degrees = ctypes.c_uint()
    nvml.nvmlDeviceGetTemperature(card, 0, ctypes.byref(degrees))
    joules = (readings[1] - readings[0]) / count
    print(f"a plain loop: {joules:.4g} J in {length / count * 1e3:.4g} ms, at {degrees.value} °C")
    return joules


def report(case: dict[str, Any], metric: str, truth: float) -> None:
    for row in case["contenders"]:
        ours = median(row, metric)
        print(f"{metric}: {ours:.4g} J against {truth:.4g} J: {ours / truth:.3f}", end="; ")
        print(f"a call takes {median(row) * 1e3:.4g} ms")
    for one in case["comparisons"]:
        print(one["metric"], one["verdict"], one["ci95"], flush=True)


def calls() -> None:
    size, target = 2048, f"{MODELS}:square"
    x = torch.randn(size, size, device="cuda")

    def call() -> None:
        torch.mm(x, x)
        torch.cuda.synchronize()

    before = joules_in_a_plain_loop(call)
    (case,) = measure("run", target, target, "--shape", f"{size}x{size}", "--energy")["cases"]
    report(case, "energy", (before + joules_in_a_plain_loop(call)) / 2)


def save_language_model(folder: str) -> None:
    """Its weights are random and it has no end token, so every reply has the same length."""
    import tokenizers
    import transformers

    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({f"w{i}": i for i in range(1000)}, unk_token="w0")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words)
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }} {% endfor %}"
    tokenizer.save_pretrained(folder)
    config = transformers.LlamaConfig(vocab_size=1000, num_hidden_layers=2, eos_token_id=None)
    config.max_position_embeddings = PROMPT_TOKENS + OUTPUT_TOKENS
    transformers.LlamaForCausalLM(config).save_pretrained(folder)


def joules_of_a_request(port: int, model: str) -> float:
    messages = [{"role": "user", "content": PROMPT}]
    body = {"model": model, "messages": messages, "max_tokens": OUTPUT_TOKENS, "stream": True}
    link = http.client.HTTPConnection("127.0.0.1", port)

    def call() -> None:
        headers = {"Content-Type": "application/json"}
        link.request("POST", "/v1/chat/completions", json.dumps(body), headers)
        reply = link.getresponse().read().decode()
        assert f'"completion_tokens":{OUTPUT_TOKENS}' in reply, reply

    return joules_in_a_plain_loop(call)


def server() -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        save_language_model(folder)
        command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder]
        command += ["--host", "127.0.0.1", "--port"]
        launch = ("--launch", shlex.join(command) + " {port}")
        request = ("--api", "chat", "--model", folder, "--prompt", PROMPT, "--requests", 20)
        length = ("--set", f"max_tokens={OUTPUT_TOKENS}")
        port = free_port()
        with serving([*command, str(port)], port, "/health"):
            before = joules_of_a_request(port, folder)
            (case,) = measure("load", *launch, *request, *length, "--energy")["cases"]
            after = joules_of_a_request(port, folder)
        report(case, "token_energy", (before + after) / 2 / OUTPUT_TOKENS)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calls, server)}
    for part_name in sys.argv[1:] or parts:
        parts[part_name]()
