"""What `infermeter load` sends for made-up text, files, conversations, traces and tensors."""

import base64
import json
import signal
import subprocess

import numpy as np
import pytest
from conftest import PROGRAM, read_result
from counting_server import TEMPLATE, CountingServer, shared_length
from scripted_server import Server, png


@pytest.fixture
def server():
    with CountingServer() as running:
        yield running


@pytest.fixture
def load(infermeter, server):
    return lambda *arguments: infermeter("load", server.url, *arguments)


@pytest.fixture
def lines(tmp_path):
    def write(rows, name="rows.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return name

    return write


def of_side(server, side):
    return [one for one in server.measured if one.body["side"] == side]


def chat(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def test_made_up_text_has_the_lengths_asked_for_and_shares_no_start(load, server):
    flags = ("--input-tokens", "40,100-200", "--output-tokens", "5-9", "--requests", 12)
    outcome = load(*flags, "--vary", "side=0,1").ok()
    assert [case["params"]["input_tokens"] for case in outcome.result["cases"]] == [40, "100-200"]
    assert not outcome.codes & {"lengths-missed", "lengths-differ", "prefix-cache"}
    first, second = of_side(server, 0), of_side(server, 1)
    lengths = [len(one.text.split()) + TEMPLATE for one in first]
    assert lengths[:12] == [40] * 12
    assert all(100 <= length <= 200 for length in lengths[12:])
    assert len(set(lengths[12:])) > 6
    assert {one.body["max_tokens"] for one in first} <= set(range(5, 10))
    assert outcome.rows[0]["output_tokens"] == sum(one.body["max_tokens"] for one in first[:12])
    for ours, theirs in zip(first, second, strict=True):
        assert ours.text.split()[4:] == theirs.text.split()[4:]
        assert ours.body["max_tokens"] == theirs.body["max_tokens"]
    load(*flags).ok()
    starts = [tuple(one.text.split()[:4]) for one in server.measured]
    assert len(set(starts)) == len(starts) == 72


def test_servers_apart_get_the_same_text_and_other_tokenizers_are_calibrated(load, server):
    server.tokenize = lambda text: [text[i : i + 3] for i in range(0, len(text), 3)]
    with CountingServer() as other:
        outcome = load(other.url, "--input-tokens", 1000, "--requests", 3).ok()
    assert [one.text for one in server.measured] == [one.text for one in other.measured]
    assert outcome.rows[0]["input_tokens"] == pytest.approx(3000, rel=0.005)
    assert {"lengths-missed", "lengths-differ"} <= outcome.codes


def test_a_server_that_refuses_ignore_eos_is_measured_with_a_warning(load, server):
    server.refuses_ignore_eos = True
    outcome = load("--input-tokens", 20, "--output-tokens", 8, "--requests", 2).ok()
    assert "refuses ignore_eos" in outcome.stderr
    assert "lengths-missed" in outcome.codes


def test_each_side_fills_its_own_cache_with_the_shared_prefixes(load, server):
    flags = ("--input-tokens", 20, "--shared-prefix", 80, "--prefix-groups", 2, "--requests", 10)
    outcome = load("--api", "completions", *flags, "--vary", "side=0,1").ok()
    for row in outcome.rows:
        assert row["input_tokens"] == 10 * 100
        assert row["cached_tokens"] == pytest.approx(8 * 80, abs=4)
    assert "64%" in outcome.stdout


def test_a_prompt_beyond_the_context_has_that_cause(load, server):
    server.context = 500
    (failure,) = load("--input-tokens", 600, "--requests", 2).rows[0]["requests"]["failures"]
    assert (failure["cause"], failure["count"]) == ("context-length", 2)


def test_a_rows_fields_count_where_a_flag_or_the_format_says_so(load, server, lines, tmp_path):
    def sent(name, *flags):
        server.received.clear()
        load("--api", "chat", "--prompt-file", name, *flags).ok()
        return [
            (one.body["max_tokens"], one.body.get("stop"), one.body.get("id"))
            for one in server.measured
        ]

    plain = lines([{"prompt": "a", "max_tokens": 7, "id": 1}, {"prompt": "b"}])
    assert sent(plain) == [(128, None, None)] * 2
    assert sent(plain, "--row-fields", "max_tokens") == [(7, None, None), (128, None, None)]
    (tmp_path / "rows.csv").write_text("prompt;max_tokens;stop\na;7.0;x\nb;;\n")
    assert sent("rows.csv", "--row-fields", "max_tokens,stop") == [
        (7, "x", None),
        (128, None, None),
    ]
    request = {"messages": chat("a"), "max_tokens": 7, "stop": ["x"], "id": 1, "model": "other"}
    assert sent(lines([request])) == [(7, ["x"], None)]
    assert sent(lines([request]), "--max-tokens", 2) == [(2, ["x"], None)]
    assert sent(lines([{"url": "/v1/chat/completions", "body": request}])) == [(7, ["x"], 1)]
    assert server.measured[0].body["model"] == "counting"


def test_a_bad_row_stops_the_run_before_any_request(load, server, lines):
    rows = lines([{"messages": chat("a")}, {"messages": [{"role": "user"}]}])
    assert load("--api", "chat", "--prompt-file", rows).refused("rows.jsonl", "line 2")
    rows = lines([{"prompt": "a", "image": "gone.png"}])
    assert load("--prompt-file", rows, "--image-column", "image").refused("line 1", "gone.png")
    assert load("--prompt-file", lines([{"turns": ["a"]}])).refused("--api chat")
    assert load("--input-tokens", "1,024").refused("commas")
    assert load("--input-tokens", 9, "--output-tokens", 9, "--set", "max_tokens=2").refused(
        "max_tokens"
    )
    assert not server.received


def test_images_come_from_a_column_or_a_folder(load, server, lines, tmp_path):
    (tmp_path / "set/photos").mkdir(parents=True)
    urls = []
    for size in (1, 2):
        (tmp_path / f"set/photos/{size}.png").write_bytes(png(size, size))
        urls.append("data:image/png;base64," + base64.b64encode(png(size, size)).decode())
    rows = lines([{"prompt": "a", "photo": "photos/2.png"}], "set/rows.jsonl")
    load("--prompt-file", rows, "--image-column", "photo").ok()
    load("--prompt", "b", "--prompt-images", "set/photos", "--requests", 2).ok()
    parts = [one.body["messages"][0]["content"] for one in server.measured]
    sent = [(text["text"], image["image_url"]["url"]) for text, image in parts]
    assert sent == [("a", urls[1]), ("b", urls[0]), ("b", urls[1])]


def test_turns_go_in_order_with_their_recorded_history_and_time_to_think(load, server, lines):
    def conversation(i):
        texts = (f"q{i} " * 5, "a" * 16, f"r{i}", "b" * 24, f"s{i}")
        return {"conversations": [{"from": m["role"], "value": m["content"]} for m in chat(*texts)]}

    rows = lines([conversation(i) for i in range(4)])
    flags = ("--turns", "all", "--think-time", "30ms", "--concurrency", 2, "--vary", "side=0,1")
    outcome = load("--prompt-file", rows, *flags).ok()
    for side in (0, 1):
        turns = [one for one in of_side(server, side) if "q3" in one.text]
        assert [len(one.body["messages"]) for one in turns] == [1, 3, 5]
        assert [one.body["max_tokens"] for one in turns] == [4, 6, 128]
        assert turns[2].body["messages"][1:] == chat("", "a" * 16, "r3", "b" * 24, "s3")[1:]
        assert turns[2].text.startswith(turns[1].text)
        assert turns[2].time - turns[1].time >= 0.03
        figures = outcome.rows[side]["turns"]
        assert [(one["turn"], one["count"]) for one in figures] == [(1, 4), (2, 4), (3, 4)]
        assert [one["cached_tokens"] for one in figures[1:]] == [4 * 6, 4 * 8]
    assert "ttft p95" in outcome.stdout


def test_recorded_replies_serve_both_sides_and_outlast_a_kill(server, lines, tmp_path):
    rows = lines([{"turns": [f"q{i}", f"r{i}"]} for i in range(12)])
    flags = ["--turns", "2", "--vary", "side=0,1", "--set", "delay=0.006", "-o", "r.json"]
    command = [PROGRAM, "load", server.url, "--prompt-file", rows, *flags]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        server.on_request = lambda _: (
            len(server.measured) == 22 and process.send_signal(signal.SIGKILL)
        )
    subprocess.run([*command, "--resume"], cwd=tmp_path, check=True)
    recorded = [one.body for one in server.received if not one.body["stream"]]
    assert [body["side"] for body in recorded] == [0] * 12
    histories = {json.dumps(one.body["messages"][1:]) for one in server.measured}
    assert len(histories - {"[]"}) == 12
    for row in read_result(tmp_path / "r.json")["cases"][0]["contenders"]:
        assert [one["count"] for one in row["turns"]] == [12, 12]
    assert len(server.measured) <= 48 + 4


def test_a_trace_is_sent_at_its_times_with_equal_text_for_equal_ids(load, server, lines):
    trace = [(0, 1200, [1, 2, 3]), (600, 1100, [1, 2, 4]), (1800, 600, [5, 6])]
    names = ("timestamp", "input_length", "hash_ids")
    rows = lines([dict(zip(names, row, strict=True)) | {"output_length": 6} for row in trace])
    outcome = load("--replay", rows, "--speed", 3, "--threads", 2).ok()
    assert (outcome.rows[0]["input_tokens"], outcome.rows[0]["output_tokens"]) == (2900, 18)
    first, second, third = server.measured
    assert shared_length(first.text.split(), second.text.split()) in (1024, 1025)
    assert first.text.split()[:4] != third.text.split()[:4]
    assert 0.1 < second.time - first.time < 0.4 < third.time - first.time < 1.2


def test_embeddings_come_in_batches(load, server, lines):
    flags = ("--api", "embeddings", "--prompt-file", lines(["a", "b c", "d", "e"]))
    outcome = load(*flags, "--batch", "1,2").ok()
    assert [one.body["input"] for one in server.measured[4:]] == [["a", "b c"], ["d", "e"]]
    assert outcome.result["cases"][1]["contenders"][0]["input_tokens"] == 5
    assert "items/s" in outcome.stdout
    server.embed = lambda text, body: [1.0] * (3 if text == "d" else 2)
    (failure,) = load(*flags).rows[0]["requests"]["failures"]
    assert "3 values, not 2" in failure["message"]


def test_tensors_are_the_same_in_json_and_in_binary(load, server, tmp_path):
    rows = np.random.default_rng(0).standard_normal((6, 3)).astype(np.float32)
    np.save(tmp_path / "x.npy", rows)
    flags = ("--api", "kserve", "--warmup", 0, "--requests", 3)
    outcome = load(*flags, "--input", "x=x.npy", "--batch", 2, "--vary", "binary=false,true").ok()
    assert outcome.rows[1]["inputs"] == [{"name": "x", "dtype": "fp32", "shape": [2, 3]}]
    for binary in (False, True):
        sent = [
            one.body["inputs"][0] for one in server.received if ("parameters" in one.body) == binary
        ]
        assert np.array_equal(np.concatenate([tensor["values"] for tensor in sent]), rows)
    server.extensions = ["binary_tensor_data"]
    assert load(*flags).ok().rows[0]["details"]["binary"]
    assert load(*flags, "--shape", "1x4").refused("input 'x'", "1x4")
    assert "describes no model" in load(*flags, "--model", "a/../b").rows[0]["error"]


def test_a_suites_defaults_for_run_do_not_reach_load(infermeter, server, tmp_path):
    entry = f'[[load]]\nurl = "{server.url}"\napi = "embeddings"\nprompt = "a"\n'
    (tmp_path / "s.toml").write_text(
        f'[defaults]\nbatch = 4\nshape = "1x2"\n{entry}{entry}batch = 2\n'
    )
    infermeter("suite", "s.toml").ok()
    assert [len(one.body["input"]) for one in server.measured] == [1, 2]


def test_the_chosen_metric_decides_the_gate_and_the_headline(infermeter, tmp_path):
    with Server() as timed:
        sides = (f"{timed.url}@ttft=0.005,gap=0.04", f"{timed.url}@ttft=0.03,gap=0")
        flags = (
            "--api",
            "chat",
            "--prompt",
            "a",
            "--max-tokens",
            4,
            "--requests",
            12,
            "-o",
            "r.md",
        )
        outcome = infermeter("load", *sides, *flags, "--metric", "ttft", "--fail-if-slower", "5%")
    assert outcome.status == 3
    assert "in median ttft" in outcome.stderr
    headline = (tmp_path / "r.md").read_text().splitlines()[0]
    assert "slower" in headline
    assert "by ttft" in headline
