"""Every request of `load` counts once, against the contender that caused it."""

import resource
import shutil
import signal
import subprocess
import threading

import pytest
from conftest import PROGRAM, ROOT, read_result
from real_servers import free_port

CHAT = ("--api", "chat", "--max-tokens", "2", "--prompt", "x")


@pytest.fixture
def chat(infermeter, server):
    return lambda *arguments: infermeter("load", server.url, *CHAT, *arguments)


def counts(outcome, name):
    return [row["requests"].get(name, 0) for row in outcome.rows]


def test_max_time_ends_a_stalled_stream_and_marks_what_it_could_move(chat, tmp_path):
    flags = ("--set", "fault=pause,every=12", "--requests", 100, "--max-time", "0.5s")
    outcome = chat(*flags, "-o", "page.md").ok()
    assert (counts(outcome, "ok"), counts(outcome, "unfinished")) == ([9], [1])
    metrics = outcome.rows[0]["metrics"]
    assert metrics["latency"]["lower_bounds"] == ["mean", "p90", "p95", "p99", "max"]
    assert "lower_bounds" not in metrics["ttft"]
    assert "≥" in outcome.stdout
    assert "≥" in (tmp_path / "page.md").read_text()
    assert "unfinished" in outcome.codes


def test_arrivals_that_never_got_a_connection_are_unfinished(chat):
    load = ("--rate", 100, "--arrivals", "even", "--concurrency", 1, "--requests", 30)
    outcome = chat(*load, "--set", "fault=stall,every=14", "--max-time", "1s")
    assert (counts(outcome, "ok"), counts(outcome, "unfinished")) == ([10], [20])


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_server_that_hangs_up_after_each_stream_is_healthy(chat, server, concurrency):
    flags = ("--set", "hang_up=true", "--vary", "side=0,1", "--concurrency", concurrency)
    outcome = chat(*flags, "--requests", 40).ok()
    assert counts(outcome, "ok") == [40, 40]
    assert len(server.bodies) == 80


def test_one_contenders_hanging_up_is_not_charged_to_the_other(chat):
    assert counts(chat("--vary", "hang_up=false,true", "--requests", 30).ok(), "ok") == [30, 30]


def test_a_speedup_that_rests_on_unfinished_requests_passes_no_limit(chat):
    flags = ("--vary", "fault=none,pause", "--set", "every=7", "--requests", 100, "--order-seed", 1)
    outcome = chat(*flags, "--max-time", "1s", "--statistic", "mean", "--assert", "speedup>1e-9")
    assert counts(outcome, "unfinished") == [0, 1]
    assert outcome.status == 3


def test_a_password_with_an_at_sign_and_a_slash_is_masked(infermeter, server):
    host = server.url.removeprefix("http://")
    outcome = infermeter("load", f"http://me:Xy7zQ9@{host}/SECRETtail@{host}", *CHAT)
    assert "SECRETtail" not in outcome.stdout + outcome.stderr + str(outcome.result)


def test_one_contenders_crashes_are_not_charged_to_the_other(chat):
    outcome = chat("--vary", "fault=none,crash", "--set", "every=3", "--requests", 30)
    assert (counts(outcome, "failed")[0], counts(outcome, "resent")[0]) == (0, 0)
    assert [f["cause"] for f in outcome.rows[1]["requests"]["failures"]] == ["http-500"]


def test_a_third_contenders_failures_leave_the_seconds_gate_alone(chat):
    flags = ("--vary", "fault=a,b,sdcpp", "--set", "every=2,delay=0.002", "--requests", 40)
    outcome = chat(*flags, "--fail-if-slower", "500%", "--max-error-rate", "100%").ok()
    assert [gate["outcome"] for gate in outcome.case["gates"]] == ["pass", "undecided"]


def test_a_dead_baseline_is_replaced_with_a_warning_and_passes_no_gate(infermeter, server):
    urls = (f"127.0.0.1:{free_port()}", server.url, server.url + "/v1")
    outcome = infermeter("load", *urls, *CHAT, "--requests", 20, "--fail-if-slower", "500%")
    assert "baseline-failed" in outcome.codes
    assert {gate["outcome"] for gate in outcome.case["gates"]} == {"undecided"}


@pytest.mark.parametrize("load", [(), ("--rate", "50", "--arrivals", "even")])
def test_a_suspended_client_is_not_charged_to_the_server(server, tmp_path, load):
    flags = ("--requests", "20", "--timeout", "1", "--set", "delay=0.01", "-o", "r.json")
    with subprocess.Popen(
        [PROGRAM, "load", server.url, *CHAT, *flags, *load], cwd=tmp_path
    ) as client:

        def suspend(_):
            if len(server.bodies) == 10:
                client.send_signal(signal.SIGSTOP)
                threading.Timer(1.5, client.send_signal, [signal.SIGCONT]).start()

        server.on_request = suspend
    (case,) = read_result(tmp_path / "r.json")["cases"]
    (row,) = case["contenders"]
    assert (client.returncode, row["requests"]["ok"]) == (0, 20)
    assert row["requests"]["suspended"] >= 1
    assert max(row["requests"]["slowest"], row["metrics"]["latency"]["max"]) < 1
    assert "client-suspended" in {warning["code"] for warning in case["warnings"]}


@pytest.mark.parametrize(("cached", "warned"), [("0,90", True), ("92,98", True), ("20,21", False)])
def test_cached_tokens_are_shown_and_compared(chat, cached, warned):
    outcome = chat("--vary", f"cached={cached}", "--unique-prompts", "--requests", 3).ok()
    shares = cached.split(",")
    assert [row["cached_tokens"] for row in outcome.rows] == [3 * int(share) for share in shares]
    assert f"{shares[1]}%" in outcome.stdout
    assert ("prefix-cache" in outcome.codes) == warned


def test_runs_with_unique_prompts_share_none_even_with_one_seed(chat, server):
    for _ in range(2):
        chat("--unique-prompts", "--order-seed", 1, "--vary", "side=0,1", "--requests", 20).ok()
    sent = [body["messages"][0]["content"] for _, _, body in server.requests if body]
    assert len(set(sent)) == len(sent) == 84


def test_the_warm_up_has_each_size_of_prompt_behind_other_words(chat, server):
    chat("--prompt", "a" * 5000, "--prompt", "b" * 4500, "--prompt", "c" * 1000).ok()
    sent = [body["messages"][0]["content"] for _, _, body in server.requests if body]
    warm_ups = [text.split()[-1] for text in sent if text.startswith("Warm-up")]
    assert warm_ups == ["a" * 5000, "c" * 1000, "x"]


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_journal_has_one_writer(server, tmp_path, flags):
    command = [PROGRAM, "load", server.url, *CHAT, "--requests", "5", "-o", "r.json"]
    second = []

    def intrude(_):
        if len(server.bodies) == 2 and not second:
            done = subprocess.run(
                [*command, "--model", "scripted", *flags],
                cwd=tmp_path,
                capture_output=True,
                text=True,
                timeout=60,
                check=False,
            )
            second.append(done)

    server.on_request = intrude
    subprocess.run([*command, "--model", "scripted"], cwd=tmp_path, check=True)
    assert second[0].returncode == 2
    assert "another run" in second[0].stderr
    assert read_result(tmp_path / "r.json")["cases"][0]["contenders"][0]["requests"]["ok"] == 5


def test_too_few_file_descriptors_are_not_the_servers_fault(server, tmp_path):
    done = subprocess.run(
        [
            PROGRAM,
            "load",
            server.url,
            *CHAT,
            "--concurrency",
            "64",
            "--requests",
            "64",
            "-o",
            "r.json",
        ],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
        capture_output=True,
        check=False,
    )
    (row,) = read_result(tmp_path / "r.json")["cases"][0]["contenders"]
    assert (done.returncode, row["requests"]["failed"]) == (1, 0)
    assert "ulimit -n" in row["error"]


SECRET_FIELDS = ("--set", "subscription-key=0123456789abcdef", "--vary", "stop_token=AAAA,BBBB")


@pytest.mark.parametrize(
    ("name", "fields", "tokens"),
    [
        ("journal-v1.txt", ("--vary", "max_tokens=4,6"), [48, 72]),
        ("journal-v2.txt", ("--vary", "max_tokens=4,6"), [48, 72]),
        ("journal-v1-masked.txt", ("--max-tokens", 4, *SECRET_FIELDS), [48, 48]),
    ],
)
def test_a_journal_of_each_version_resumes(infermeter, server, tmp_path, name, fields, tokens):
    """The job's digest holds its URL, so the server stands in as a proxy for that address."""
    shutil.copy(ROOT / "tests/fixtures" / name, tmp_path / "saved.json.journal")
    proxy = {"http_proxy": server.url, "no_proxy": "", "NO_PROXY": ""}
    flags = ("--api", "chat", "--prompt", "x", *fields, "--requests", 12, "--resume")
    outcome = infermeter("load", "http://127.0.0.1:8842", *flags, env=proxy).ok()
    assert [row["metrics"]["latency"]["count"] for row in outcome.rows] == [12, 12]
    assert [row["output_tokens"] for row in outcome.rows] == tokens
    assert len(server.bodies) == 14


def test_a_credential_in_a_body_file_is_masked_when_the_server_quotes_it(
    infermeter, server, tmp_path
):
    (tmp_path / "body.json").write_text('{"api_key": "sk-in-the-body", "fault": "quote"}')
    outcome = infermeter("load", server.url, "--body", "body.json", "--requests", 2)
    assert '"api_key": "***"' in outcome.rows[0]["error"]
    assert "sk-in" not in outcome.stdout + outcome.stderr + str(outcome.result)
