"""`load` starts servers, finds their capacity, and leaves none behind."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT, read_result

SERVE = f"{sys.executable} {ROOT}/tests/models/launched_server.py {{port}}"
CHAT = ("--api", "chat", "--max-tokens", "2", "--prompt", "x")


@pytest.fixture
def launch(infermeter):
    return lambda kinds, *flags: infermeter(
        "load", "--launch", SERVE + " {kind}", "--vary", f"kind={kinds}", *CHAT, *flags
    )


def events(folder, name):
    path = folder / "events"
    lines = path.read_text().splitlines() if path.exists() else []
    return [event for event in map(json.loads, lines) if name in event]


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def survivors(folder):
    pids = [event[name] for event in events(folder, "started") for name in ("pid", "helper")]
    deadline = time.monotonic() + 10
    while any(map(is_alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return list(filter(is_alive, pids))


def test_keys_go_into_the_command_as_one_word_and_stay_out_of_requests(infermeter, tmp_path):
    command = SERVE + """ {kind} {note} '{"a": {other}}'"""
    keys = ("--vary", "kind=plain,slow", "--set", "note=a b; $(touch x)", "--set", "seed=1")
    outcome = infermeter("load", "--launch", command, *keys, *CHAT, "--requests", 12).ok()
    assert [event["started"] for event in events(tmp_path, "started")] == [
        [kind, "a b; $(touch x)", '{"a": {other}}'] for kind in ("plain", "slow")
    ]
    assert {key for event in events(tmp_path, "keys") for key in event["keys"]} & {
        "kind",
        "note",
        "seed",
    } == {"seed"}
    for row in outcome.rows:
        assert row["requests"]["ok"] == 12
        assert row["load_time"] > 0
        assert row["memory"]["host_peak_bytes"] > 5e6
    assert "answers were not checked" in outcome.stdout.lower()
    assert not survivors(tmp_path)


def test_a_server_that_dies_costs_one_row(launch, tmp_path):
    outcome = launch("plain,broken,dies,deaf", "--requests", 12, "--load-timeout", "5s")
    plain, broken, dies, deaf = outcome.rows
    assert (outcome.status, plain["status"], plain["requests"]["ok"]) == (1, "ok", 12)
    assert "no such model" in broken["error"]
    assert "status 7; its log ends: the last words" in dies["error"]
    assert "not ready within" in deaf["error"]
    assert not survivors(tmp_path)


def test_servers_that_do_not_fit_together_are_restarted_in_balanced_order(launch, tmp_path):
    outcome = launch("large1,large2", "--requests", 16).ok()
    assert "restarted in turns" in outcome.stderr
    assert [row["requests"]["ok"] for row in outcome.rows] == [16, 16]
    assert all(row["details"]["starts"] >= 4 for row in outcome.rows)
    assert not survivors(tmp_path)


def test_an_idle_server_is_suspended(tmp_path):
    flags = ("--launch", SERVE, "--launch", SERVE + " slow", *CHAT, "--duration", "20s")
    with subprocess.Popen([PROGRAM, "load", *flags], cwd=tmp_path) as process:
        stopped = set()
        while len(stopped) < 2 and process.poll() is None:
            for event in events(tmp_path, "started"):
                if ") T " in Path(f"/proc/{event['helper']}/stat").read_text():
                    stopped.add(event["pid"])
            time.sleep(0.01)
        process.kill()
    assert len(stopped) == 2
    assert not survivors(tmp_path)


# docs/benchmarks.md has the figure for KILLS=30.
@pytest.mark.parametrize("seed", range(int(os.environ.get("KILLS", "3"))))
def test_no_server_outlives_a_kill(tmp_path, seed):
    flags = ("--launch", SERVE, "--launch", SERVE + " slow", *CHAT, "--slo", "latency=100ms")
    command = [PROGRAM, "load", *flags, "--find-capacity", "-o", "out.json"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        time.sleep(random.Random(seed).uniform(0, 2.5))
        process.send_signal([signal.SIGKILL, signal.SIGTERM, signal.SIGHUP][seed % 3])
        try:
            process.wait(timeout=60)
        finally:
            process.kill()
    assert not survivors(tmp_path)
    if (tmp_path / "out.json").exists():
        subprocess.run([PROGRAM, "report", "out.json"], cwd=tmp_path, check=True)


def test_a_search_for_capacity_resumes_with_its_trials(tmp_path):
    flags = ("--launch", SERVE, "--launch", SERVE + " slow", *CHAT, "--slo", "latency=200ms")
    command = [PROGRAM, "load", *flags, "--find-capacity", "--max-time", "6s", "-o", "out.json"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while (
            process.poll() is None
            and sum(path.read_text().count("\nS\t") for path in tmp_path.glob("*.journal")) < 4
        ):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    before = read_result(tmp_path / "out.json")["cases"][0]["contenders"]
    subprocess.run([*command, "--resume", "-o", "page.md"], cwd=tmp_path, check=True)
    heading = next(
        line
        for line in (tmp_path / "page.md").read_text().splitlines()
        if "capacity, req/s" in line
    )
    assert "median" not in heading
    after = read_result(tmp_path / "out.json")["cases"][0]["contenders"]
    for old, new in zip(before, after, strict=True):
        kept, trials = old["capacity"]["trials"], new["capacity"]["trials"]
        assert trials[: len(kept)] == kept
        assert len(trials) > len(kept) > 0


def test_a_sweep_says_which_loads_meet_the_limit(launch):
    outcome = launch("slow", "--concurrency", "1,128", "--requests", 256, "--slo", "latency=300ms")
    assert [case["contenders"][0]["meets_slo"] for case in outcome.ok().result["cases"]] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--launch", "serve"), "needs {port}"),
        (("--launch", "serve {port} > log"), "no shell"),
        (("--launch", SERVE, "--find-capacity"), "--slo"),
        (
            ("--launch", SERVE, "--find-capacity", "--slo", "ttft=1s", "--rate", 3),
            "chooses the load",
        ),
        (("--launch", SERVE, "--check-answers"), "a baseline and a contender"),
    ],
)
def test_bad_flags_start_nothing(infermeter, tmp_path, flags, words):
    assert infermeter("load", *CHAT, *flags).refused(words)
    assert not events(tmp_path, "started")


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="needs a machine without a GPU")
def test_energy_without_a_gpu_starts_nothing(infermeter, tmp_path):
    assert infermeter("load", *CHAT, "--launch", SERVE, "--energy").refused("NVIDIA GPU")
    assert not (tmp_path / "events").exists()
