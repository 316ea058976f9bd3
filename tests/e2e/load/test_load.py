import json
import signal
import socket
import subprocess

import pytest
from conftest import PROGRAM, read_result
from real_servers import free_port
from scripted_server import Server

PROMPTS = [f"prompt {i}" for i in range(12)]


@pytest.fixture
def load(infermeter, server, tmp_path):
    (tmp_path / "prompt.txt").write_text("\n".join(PROMPTS))
    return lambda *arguments, **options: infermeter("load", server.url, *arguments, **options)


def test_the_scripts_request_goes_once_to_each_side_in_balanced_pairs(load, server):
    outcome = load("--vary", "use_pe=false,true").ok()
    assert server.requests[-1][0] == "POST /v1/images/generations HTTP/1.1"
    assert server.bodies[0] | {"use_pe": None} == {
        "prompt": "prompt 0", "size": "1024x1024", "num_inference_steps": 50, "guidance_scale": 5.0,
        "seed": 43, "negative_prompt": " ", "response_format": "b64_json", "n": 1, "use_pe": None,
    }  # fmt: skip
    assert [body["prompt"] for body in server.bodies] == [p for p in PROMPTS for _ in range(2)]
    assert sum(body["use_pe"] for body in server.bodies[::2]) == 6
    assert server.connections == 1
    for row in outcome.rows:
        assert (row["requests"]["ok"], row["requests"]["failed"]) == (12, 0)
        assert row["metrics"]["server"]["median"] == 0.25
        assert row["memory"]["server_peak_bytes"] == 100 << 20
    assert outcome.case["comparisons"][0]["paired"]
    assert "no-effect" not in outcome.codes


def test_a_field_that_the_server_ignores_has_no_effect(load):
    assert "no-effect" in load("--vary", "apply_pe=false,true").ok().codes


def test_fields_are_set_and_unset(load, server):
    load(
        "--set",
        'extra.deep=[1,2],note=a b,quoted="1"',
        "--unset",
        "seed",
        "--width",
        "64",
        "--steps",
        "4",
    ).ok()
    body = server.bodies[0]
    assert (body["extra"], body["note"], body["quoted"]) == ({"deep": [1, 2]}, "a b", "1")
    assert (body["size"], body["num_inference_steps"]) == ("64x1024", 4)
    assert "seed" not in body


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/", "/v1/images/generations"])
def test_urls_with_and_without_the_version(infermeter, server, ending):
    infermeter("load", "--server-url", server.url + ending, "--prompt", "x").ok()
    assert server.requests[-1][0].split()[1] == "/v1/images/generations"


def test_images_are_saved_and_their_size_is_checked(load, tmp_path):
    outcome = load("--set", "n=2,fault=small", "--save-images", "out", "--requests", "3").ok()
    saved = sorted(tmp_path.glob("out/*/*.png"))
    assert len(saved) == 6
    assert saved[0].read_bytes().endswith(b"IEND\xaeB`\x82")
    assert "image-size" in outcome.codes


@pytest.mark.parametrize(
    ("fault", "cause", "words"),
    [
        ("sglang", "http-400", "bad size"),
        ("openai", "http-400", "Unknown parameter"),
        ("sdcpp", "http-500", "no context"),
        ("page", "http-502", "502 Bad Gateway"),
        ("page200", "bad-reply", "HTML page: Log in"),
        ("empty", "bad-reply", "0 images"),
        ("garbage", "protocol", "not valid HTTP"),
        ("huge", "too-large", "--max-reply-size"),
        ("reset", "reset", "reset"),
        ("drop", "reset", "without a reply"),
        ("cut", "cut-off", "middle"),
        ("stall", "timeout", "--timeout"),
        ("moved", "http-308", "redirects to https://there/v1, "),
        ("gzip", "bad-reply", "compressed with gzip"),
        ("unknown", "http-400", "--unset guidance_scale; OpenAI also needs --unset num_inference"),
    ],
)
def test_failures_have_a_cause_and_are_never_samples_or_retried(load, server, fault, cause, words):
    outcome = load("--set", f"fault={fault},every=6", "--timeout", "1", "--max-reply-size", "200KB")
    assert outcome.status == 1
    (row,) = outcome.rows
    (failure,) = row["requests"]["failures"]
    assert (failure["cause"], failure["count"]) == (cause, 2)
    assert words in failure["message"]
    assert row["metrics"]["latency"]["count"] == 10
    assert len(server.bodies) == 12


def test_an_error_rate_can_be_allowed_but_earns_no_verdict(load):
    outcome = load(
        "--vary",
        "fault=none,sglang",
        "--set",
        "every=3",
        "--requests",
        "60",
        "--max-error-rate",
        "90%",
    )
    assert outcome.ok().case["comparisons"][0]["verdict"] in ("inconclusive", "slower")
    assert "failures-differ" in outcome.codes


def test_a_connection_closed_after_each_reply_is_no_failure(load):
    assert (
        load("--set", "fault=close", "--warmup", "0", "--requests", "50")
        .ok()
        .rows[0]["requests"]["ok"]
        == 50
    )


def test_a_dead_server_costs_its_row(load):
    outcome = load(f"http://127.0.0.1:{free_port()}")
    assert outcome.status == 1
    assert [row["status"] for row in outcome.rows] == ["ok", "failed"]
    assert "refused" in outcome.rows[1]["error"]


def test_a_silent_server_is_given_up(load, server):
    assert "gave up" in load("--set", "fault=stall", "--timeout", "1").rows[0]["error"]
    assert len(server.bodies) == 3


def test_a_reply_just_past_the_timeout_is_no_sample(load):
    outcome = load("--set", "delay=0.003", "--timeout", "1ms", "--warmup", "0")
    assert outcome.status == 1
    assert outcome.rows[0]["requests"]["ok"] == 0


def test_streamed_text(load, server):
    flags = ("--api", "chat", "--max-tokens", "8", "--set", "ttft=0.02", "--slo", "ttft=1ms")
    outcome = load(*flags, "--vary", "stream=true,false").ok()
    streamed, whole = outcome.rows
    assert server.bodies[0]["model"] == "scripted"
    assert streamed["output_tokens"] == 8 * 12
    assert streamed["metrics"]["ttft"]["min"] >= 0.019
    assert streamed["metrics"]["chunk_gap"]["count"] == 3 * 12
    assert streamed["goodput"] == 0
    assert "ttft" not in whole["metrics"]
    assert {"prefix-cache", "lengths-differ"} <= outcome.codes


def test_unique_prompts_share_no_prefix(load, server):
    outcome = load(
        "--api", "completions", "--max-tokens", "2", "--vary", "x=1,2", "--unique-prompts"
    ).ok()
    assert len({body["prompt"][:10] for body in server.bodies}) == 24
    assert "prefix-cache" not in outcome.codes


def test_tokens_are_absent_without_usage_and_errors_in_a_stream_fail(load):
    outcome = load(
        "--api",
        "chat",
        "--max-tokens",
        "4",
        "--unset",
        "stream_options",
        "--vary",
        "fault=none,midstream",
    )
    assert "output_tokens" not in outcome.rows[0]
    assert outcome.rows[1]["error"] == "server-error: out of blocks"


@pytest.mark.parametrize("threads", [1, 3])
def test_concurrent_sides_alternate_in_drained_blocks(load, server, threads):
    outcome = load(
        "--vary", "side=0,1", "--concurrency", "4", "--requests", "400", "--threads", threads
    ).ok()
    sides = [body["side"] for body in server.bodies]
    assert all(len(set(sides[i : i + 40])) == 1 for i in range(0, 800, 40))
    assert outcome.case["comparisons"][0]["rounds"] == 10
    assert [
        (row["requests"]["ok"], row["metrics"]["latency"]["count"]) for row in outcome.rows
    ] == [(400, 320)] * 2


def test_too_few_requests_run_whole_and_unpaired(load):
    outcome = load("--vary", "side=0,1", "--concurrency", "4").ok()
    assert not outcome.case["comparisons"][0]["paired"]
    assert {"unpaired", "no-steady-state"} <= outcome.codes


def test_at_a_fixed_rate_waiting_for_a_connection_counts(load):
    flags = ("--rate", "1000", "--arrivals", "even", "--concurrency", "1", "--set", "delay=0.02")
    outcome = load(*flags).ok()
    assert outcome.rows[0]["requests"]["slowest"] >= 12 * 0.019 - 0.012
    assert "overloaded" in outcome.codes


@pytest.mark.parametrize(
    "flags",
    [
        ["--concurrency", "1,4"],
        ["--rate", "200", "--arrivals", "even"],
        ["--rate", "200", "--order-seed", "1"],
    ],
)
def test_a_duration_cycles_through_the_prompts(load, flags):
    for case in load("--duration", "0.6s", "--vary", "side=0,1", *flags).ok().result["cases"]:
        assert case["measuring_time"] >= 0.4
        assert case["comparisons"]


@pytest.mark.parametrize(
    ("how", "flags"), [(signal.SIGINT, []), (signal.SIGKILL, ["--concurrency", "2"])]
)
def test_resume_repeats_no_finished_work(server, tmp_path, how, flags):
    (tmp_path / "prompt.txt").write_text("\n".join(map(str, range(60))))
    command = [PROGRAM, "load", server.url, "--vary", "side=0,1", "--set", "delay=0.01", *flags]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        server.on_request = lambda _: len(server.bodies) == 51 and process.send_signal(how)
    assert (
        subprocess.run([*command, "--steps", "9", "--resume"], cwd=tmp_path, check=False).returncode
        == 2
    )
    subprocess.run([*command, "--resume"], cwd=tmp_path, check=True)

    (saved,) = tmp_path.glob("infermeter-load-*")
    assert [row["requests"]["ok"] for row in read_result(saved)["cases"][0]["contenders"]] == [
        60,
        60,
    ]
    assert len({(body["side"], body["prompt"]) for body in server.bodies}) == 120
    assert len(server.bodies) <= 123


def test_resume_after_a_server_died_sends_its_last_failures_again_and_unpairs(load, server):
    def break_one_side(body):
        if body["side"] == 1 and len(server.bodies) > 10:
            body["fault"] = "drop"

    flags = ("--vary", "side=0,1", "--requests", "40", "-o", "kept.json")
    server.on_request = break_one_side
    assert "gave up" in load(*flags).rows[1]["error"]
    server.on_request = lambda _: None
    outcome = load(*flags, "--resume").ok()
    assert [(row["requests"]["ok"], row["requests"]["failed"]) for row in outcome.rows] == [
        (40, 0)
    ] * 2
    assert not outcome.case["comparisons"][0]["paired"]
    sent = len(server.requests)
    assert "nothing to resume" in load(*flags, "--resume").ok().stderr
    assert len(server.requests) == sent


def test_a_field_can_say_where_the_prompt_goes(load, server):
    messages = 'messages=[{"role":"system","content":"hi"},{"role":"user","content":"Q: {prompt}"}]'
    load("--api", "chat", "--no-stream", "--set", messages).ok()
    assert server.bodies[1]["messages"][1]["content"] == "Q: prompt 1"
    assert load("--api", "chat", "--set", messages.replace("{prompt}", "")).refused("{prompt}")


def test_a_growing_queue_is_reported(load):
    flags = ("--rate", "600", "--arrivals", "even", "--requests", "100")
    assert "queueing" in load(*flags, "--set", "delay=0.004,serial=true,size=8x8").ok().codes


def test_secrets_reach_the_server_and_nothing_else(load, server, tmp_path):
    flags = ("--set", "fault=echo,every=2", "--header", "X-Token: header-secret")
    outcome = load(*flags, env={"OPENAI_API_KEY": "sk-env-secret"})
    headers = server.requests[0][1]
    assert (headers["Authorization"], headers["X-Token"]) == (
        "Bearer sk-env-secret",
        "header-secret",
    )
    assert "bad key Bearer ***" in outcome.stdout
    assert "-secret" not in outcome.stdout + outcome.stderr + json.dumps(outcome.result)


def test_a_proxy_gets_the_whole_url(infermeter, server):
    proxy = {
        "http_proxy": server.url.replace("//", "//me:pw12345@"),
        "no_proxy": "",
        "NO_PROXY": "",
    }
    port = free_port()
    infermeter("load", f"http://127.0.0.1:{port}", "--prompt", "x", env=proxy).ok()
    line, headers, _ = server.requests[0]
    assert line == f"POST http://127.0.0.1:{port}/v1/images/generations HTTP/1.1"
    assert headers["Proxy-Authorization"] == "Basic bWU6cHcxMjM0NQ=="
    assert (
        infermeter(
            "load", f"127.0.0.1:{port}", "--prompt", "x", env=proxy | {"no_proxy": "127.0.0.0/8"}
        ).status
        == 1
    )


def test_ipv6(infermeter):
    try:
        server = Server("::1")
    except (OSError, socket.gaierror):
        pytest.skip("no IPv6 loopback")
    with server:
        assert infermeter("load", server.url, "--prompt", "x").ok().rows[0]["requests"]["ok"] == 1


TRICKY = ['a "quoted", cat', "一只猫 🐱", "back\\slash"]
AS_CSV = 'Title\nid;Prompt\n1;"a ""quoted"", cat"\n2;一只猫 🐱\n;\n3;back\\slash\n'


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("p.txt", "\r\n\r\n".join(TRICKY).encode("utf-8-sig"), "UTF-8"),
        ("p.txt", "\r".join(TRICKY).encode("utf-16"), "UTF-16"),
        ("p.txt", "\n".join(TRICKY).encode("utf-16-be"), "UTF-16BE"),
        ("p.txt", " \u3000\n".join(TRICKY).encode("gb18030"), "GB18030"),
        ("p.jsonl", "\n".join(json.dumps({"prompt": p}) for p in TRICKY).encode(), "UTF-8"),
        ("p.json", json.dumps(TRICKY).encode(), "UTF-8"),
        ("p.csv", AS_CSV.encode(), "UTF-8"),
    ],
    ids=["bom", "utf16", "utf16be", "gb18030", "jsonl", "json", "csv"],
)
def test_prompt_files_as_people_save_them(load, server, tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    assert f"as {said}" in load("--prompt-file", name).ok().stderr
    assert [body["prompt"] for body in server.bodies] == TRICKY


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("p.txt", b"\n \n", "no prompts"),
        ("p.txt", b"a first line\na stray\0 byte", "line 2, holds a NUL"),
        ("p.jsonl", b'{"prompt": "a"}\n{"text": "b"}', "line 2"),
        ("p.csv", b"id,text\n1,a", "--prompt-column"),
        ("p.csv", b"id,prompt\n1,a cat, sitting", "line 2"),
        ("p.csv", b'prompt\n"never closed', "never closed"),
    ],
)
def test_bad_prompt_files(load, server, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    assert load("--prompt-file", name).refused(words)
    assert not server.requests


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["ftp://x"], "http://"),
        (["--header", "A: b\r\nC: d"], "one line"),
        (["--unset", "sede"], "did you mean 'seed'"),
        (["--slo", "ttft=1s"], "streamed"),
        (["--rate", "0"], "--rate"),
        (["--api", "chat", "--steps", "3"], "--api images"),
        (["--cacert", "prompt.txt"], "PEM"),
    ],
)
def test_bad_flags(load, server, flags, words):
    assert load(*flags).refused(words)
    assert not server.requests


def test_a_request_that_crosses_a_408_is_sent_again(load):
    row = load("--set", "fault=idle", "--width", 8).ok().rows[0]
    assert (row["requests"]["ok"], row["requests"]["resent"]) == (12, 1)


def test_a_lasting_refusal_leaves_nothing_to_resume(load, tmp_path):
    outcome = load("--vary", "fault=none,openai", "--width", 8)
    assert outcome.status == 1
    assert "--resume" not in outcome.stderr
    assert not list(tmp_path.glob("*.journal"))


def test_the_less_usual_flags_reach_the_request(infermeter, server, tmp_path):
    (tmp_path / "p.csv").write_bytes("id,text\n1,café\n".encode("latin-1"))
    prompts = ("--prompt-file", "p.csv", "--prompt-column", "text", "--encoding", "latin1")
    flags = ("--guidance-scale", 2.5, "--api-key-env", "OWN", "--width", 8)
    stop = ("--requests", 10**6, "--max-time", "1s", "--ci-width", "500%")
    row = (
        infermeter("load", server.url, *prompts, *flags, *stop, env={"OWN": "key-1234"})
        .ok()
        .rows[0]
    )
    assert (server.bodies[0]["prompt"], server.bodies[0]["guidance_scale"]) == ("café", 2.5)
    assert server.requests[-1][1]["Authorization"] == "Bearer key-1234"
    assert row["requests"]["ok"] < 10**6
