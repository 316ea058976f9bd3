import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import PROGRAM, Outcome, read_result
from counting_server import CountingServer

MPIRUN = shutil.which("mpirun.openmpi") or shutil.which("mpirun")
pytestmark = pytest.mark.skipif(MPIRUN is None, reason="needs Open MPI")
OPS = ("ops", "--device", "cpu", "--ops", "silu,copy", "--dims", "64,96", "--max-time", "50ms")


def launch(folder, *groups):
    """Each group is a count of ranks and their arguments."""
    command = [MPIRUN, "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
    for count, *arguments in groups:
        command += ["-n", str(count), PROGRAM, *map(str, arguments), "-o", "r.json", ":"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command[:-1], cwd=folder, stdout=pipe, stderr=pipe, text=True)


def finish(job, folder):
    stdout, stderr = job.communicate(timeout=120)
    saved = folder / "r.json"
    return Outcome(job.returncode, stdout, stderr, read_result(saved) if saved.exists() else None)


@pytest.fixture
def mpirun(tmp_path):
    return lambda *groups: finish(launch(tmp_path, *groups), tmp_path)


def test_ops_gives_one_result_with_every_ranks_rows(mpirun):
    outcome = mpirun((3, *OPS, "--vary", "dtype=fp32,bf16", "--repeats", 2)).ok()
    assert outcome.stdout.count("dim 64") == 1
    assert len(outcome.result["cases"]) == 4
    for case in outcome.result["cases"]:
        assert [row["details"]["rank"] for row in case["contenders"]] == [0, 0, 1, 1, 2, 2]
        assert [c["baseline"] for c in case["comparisons"]] == [
            f"rank {r} dtype=fp32" for r in range(3)
        ]
        assert all(row["efficiency"]["bytes_per_second"] > 0 for row in case["contenders"])


def test_ranks_with_other_commands_are_refused(mpirun):
    outcome = mpirun((1, *OPS), (1, *OPS, "--dims", 32))
    assert outcome.status == 2
    assert "rank 1 has other cases" in outcome.stderr


@pytest.mark.parametrize("pattern", [("--concurrency", 6), ("--rate", 2000)])
def test_ranks_send_each_request_once_and_switch_contenders_together(
    mpirun, server, tmp_path, pattern
):
    (tmp_path / "prompt.txt").write_text("\n".join(map(str, range(250))))
    flags = ("--api", "completions", "--no-stream", "--vary", "side=0,1", *pattern)
    outcome = mpirun((4, "load", server.url, *flags)).ok()
    sent = [(body["side"], int(body["prompt"])) for body in server.bodies]
    assert sorted(sent) == [(side, number) for side in (0, 1) for number in range(250)]
    assert {body["model"] for body in server.bodies} == {"scripted"}
    assert [row["requests"]["ok"] for row in outcome.rows] == [250, 250]
    assert outcome.rows[0]["details"]["ranks"] == 4
    # Between two switches lies one whole block of each side, or two in a row.
    start = 0
    for end in range(1, len(sent) + 1):
        if end == len(sent) or sent[end][0] != sent[start][0]:
            numbers = sorted(number for _, number in sent[start:end])
            assert numbers == list(range(numbers[0], numbers[-1] + 1))
            start = end


def test_ranks_share_conversations_and_traces(mpirun, tmp_path):
    (tmp_path / "c.jsonl").write_text("".join(f'{{"turns": ["q{i}", "r"]}}\n' for i in range(9)))
    (tmp_path / "t.csv").write_text("".join(f"{i / 20},{20 + i},4\n" for i in range(9)))
    with CountingServer() as server:
        mpirun(
            (2, "load", server.url, "--prompt-file", "c.jsonl", "--turns", 2, "--concurrency", 3)
        ).ok()
        second_turns = [
            one.text.split() for one in server.measured if len(one.body["messages"]) == 3
        ]
        assert sorted(words[0] for words in second_turns) == [f"q{i}" for i in range(9)]
        assert all(words[1] == "reply" for words in second_turns)
        server.received.clear()
        outcome = mpirun((2, "load", server.url, "--replay", "t.csv")).ok()
    assert outcome.rows[0]["input_tokens"] == sum(range(20, 29))
    assert server.measured[-1].time - server.measured[0].time > 0.25


def test_an_error_on_one_rank_ends_the_job_with_its_message(mpirun, server):
    load = ("load", server.url, "--prompt-file")
    outcome = mpirun((1, *load, __file__), (1, *load, "gone.txt"))
    assert outcome.status == 1
    assert "rank 1: " in outcome.stderr
    assert "gone.txt" in outcome.stderr


def rank_process(job, rank):
    for child in "".join(
        p.read_text() for p in Path(f"/proc/{job.pid}/task").glob("*/children")
    ).split():
        if f"OMPI_COMM_WORLD_RANK={rank}\0".encode() in Path(f"/proc/{child}/environ").read_bytes():
            return int(child)
    raise LookupError(rank)


@pytest.mark.parametrize(
    "fate", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)]
)
def test_a_lost_rank_ends_the_job_and_finished_cases_are_kept(tmp_path, fate):
    dims = ",".join(map(str, range(32, 232)))
    job = launch(
        tmp_path, (2, "ops", "--device", "cpu", "--ops", "copy", "--dims", dims, "--ci-width", "0%")
    )
    while not (tmp_path / "r.json").exists():
        assert job.poll() is None
        time.sleep(0.05)
    os.kill(rank_process(job, 1), fate)
    outcome = finish(job, tmp_path)
    assert outcome.status != 0
    assert "The cases that had finished are kept" in outcome.stderr
    assert not outcome.result["complete"]
    assert [row["status"] for row in outcome.rows] == ["ok", "ok"], json.dumps(outcome.case)


def test_an_interrupted_soak_keeps_every_ranks_passes(tmp_path):
    job = launch(tmp_path, (2, "ops", "--device", "cpu", "--soak", "10m", "--dims", 64))
    while not (tmp_path / "r.json").exists():
        assert job.poll() is None
        time.sleep(0.05)
    time.sleep(1)
    os.kill(rank_process(job, 1), signal.SIGINT)
    outcome = finish(job, tmp_path)
    assert "rank 1: it was interrupted" in outcome.stderr
    assert [row["calls"] > 0 for row in outcome.rows] == [True, True]


def test_a_launcher_without_its_library_is_explained(infermeter):
    launched = {"SLURM_STEP_NUM_TASKS": "2", "INFERMETER_MPI": "libabsent.so"}
    assert infermeter(*OPS, env=launched).refused("one of 2 ranks", "libabsent.so")
    assert infermeter(*OPS, env=launched | {"INFERMETER_MPI": "off"}).ok()


def test_a_launcher_that_sets_only_pmix_variables_makes_one_job(tmp_path):
    command = [MPIRUN, "--oversubscribe", "--allow-run-as-root", "--bind-to", "none", "-n", "2"]
    command += ["env", "-u", "OMPI_COMM_WORLD_SIZE", PROGRAM, "ops", "--device", "cpu"]
    command += ["--ops", "matmul", "--dims", "32", "--iterations", "10", "-o", "r.json"]
    pipe = subprocess.PIPE
    job = subprocess.Popen(command, cwd=tmp_path, stdout=pipe, stderr=pipe, text=True)
    assert [row["details"]["rank"] for row in finish(job, tmp_path).ok().rows] == [0, 1]
