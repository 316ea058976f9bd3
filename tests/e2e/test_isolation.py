import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import onnx_models as models
import pytest
from conftest import PROGRAM, TORCH_MODELS, read_result

ENDLESS = ("--device", "cpu", "--repeats", "1", "--ci-width", "0%", "--max-time", "100s")


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [
        int(pid) for pid in children if b"__worker" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]


def test_a_worker_that_is_killed_between_turns_fails_its_row(tmp_path):
    model, saved = models.dense(tmp_path / "m.onnx"), tmp_path / "r.json"
    command = [PROGRAM, "run", model, model, *ENDLESS[:-1], "4s", "-o", saved]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_until(saved.exists)
        victim = workers_of(process)[1]
        wait_until(lambda: state(victim) == "T")
        os.kill(victim, signal.SIGKILL)
        table = process.communicate()[0]
    assert process.returncode == 1
    assert "was killed" in table
    rows = read_result(saved)["cases"][0]["contenders"]
    assert sorted(row["status"] for row in rows) == ["failed", "ok"]


@pytest.mark.parametrize("limit", ["affinity", "variable"])
@pytest.mark.parametrize("command", ["run", "ops"])
def test_a_limit_of_one_core_holds_for_every_thread(tmp_path, command, limit):
    saved, core = tmp_path / "r.json", max(os.sched_getaffinity(0))
    job = {
        "run": [models.dense(tmp_path / "m.onnx", 256, size=256)],
        "ops": ["--ops", "silu,matmul", "--dims", "512"],
    }[command]
    prefix = ["taskset", "-c", str(core)] if limit == "affinity" else ["env", "OMP_NUM_THREADS=1"]
    words = [*prefix, PROGRAM, command, *job, *ENDLESS, "-o", saved]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(saved.exists)
            (worker,) = workers_of(process)
            threads = [int(thread) for thread in os.listdir(f"/proc/{worker}/task")]
            cores = set().union(*map(os.sched_getaffinity, threads))
            states = [state(f"{worker}/task/{thread}") for thread in threads if thread != worker]
            told = b"OMP_NUM_THREADS=1\0" in Path(f"/proc/{worker}/environ").read_bytes()
        finally:
            process.kill()
    assert limit != "affinity" or cores == {core}
    assert "R" not in states
    assert told or os.cpu_count() == 1


def test_each_fault_costs_one_row(run):
    faults = "none,segfault,exit,hang,raise,none"
    outcome = run(
        f"{TORCH_MODELS}:faulty", "--shape", "1", "--vary", f"init.fault={faults}", "--timeout", "2"
    )
    assert outcome.status == 1
    first, *failed, last = outcome.rows
    assert first["status"] == last["status"] == "ok"
    for row, words in zip(
        failed, ["Segmentation fault", "SystemExit", "--timeout", "KeyError"], strict=True
    ):
        assert words in row["error"]
        assert not row["metrics"]
    assert len(outcome.case["comparisons"]) == 1


def test_running_out_of_memory_leaves_the_others_paired(run, tmp_path):
    model = models.identity(tmp_path / "m.onnx", "x", [1])
    outcome = run(model, f"{TORCH_MODELS}:faulty@init.fault=memory", model)
    assert [row.get("cause") for row in outcome.rows] == [None, "memory", None]
    assert outcome.case["comparisons"][0]["paired"]


def test_ctrl_c_prints_and_saves(tmp_path):
    model, saved = models.dense(tmp_path / "m.onnx"), tmp_path / "r.json"
    command = [PROGRAM, "run", model, model, *ENDLESS, "-o", saved]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_until(saved.exists)
        process.send_signal(signal.SIGINT)
        table = process.communicate()[0]
    assert process.returncode == 130
    assert "median" in table
    result = read_result(saved)
    assert not result["complete"]
    for row in result["cases"][0]["contenders"]:
        assert row["status"] == "interrupted"
        assert row["metrics"]["latency"]["count"] > 0


def test_workers_are_suspended_with_their_children_and_die_with_the_program(tmp_path):
    notes, saved = [tmp_path / "a", tmp_path / "b"], tmp_path / "r.json"
    targets = [f"{TORCH_MODELS}:spawner@init.note={note}" for note in notes]
    with subprocess.Popen(
        [PROGRAM, "run", *targets, "--shape", "1", *ENDLESS, "-o", saved]
    ) as process:
        try:
            wait_until(saved.exists)
            families = [note.read_text().split() for note in notes]
            for family in families:
                wait_until(lambda family=family: [state(pid) for pid in family] == ["T", "T"])
        finally:
            process.kill()
    wait_until(lambda: all(state(pid) == "Z" for family in families for pid in family))
    assert not read_result(saved)["complete"]


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    command = [
        PROGRAM,
        "run",
        models.dense(tmp_path / "m.onnx"),
        "--device",
        "cpu",
        "--iterations",
        "10",
    ]
    done = subprocess.run(
        command,
        stderr=theirs,
        stdout=subprocess.PIPE,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    assert b"% 0:0" in os.read(ours, 4096)
    assert b"\r" not in done.stdout
    os.close(ours)
    os.close(theirs)
