"""Where workers come from, and what they notice of the machine."""

import os
import subprocess
import sys

import onnx_models
import pytest

PROBE = """
import ctypes, os, torch
def build():
    with open("seen.txt", "a") as seen:
        print(os.getpid(), os.getppid(), id(torch), torch.empty(1000).data_ptr(), file=seen)
    return torch.relu, torch.ones(4)
"""


def workers_seen(tmp_path):
    lines = (tmp_path / "seen.txt").read_text().splitlines()
    return [set(column) for column in zip(*(line.split() for line in lines), strict=True)]


def test_workers_are_forks_of_one_import_whose_memory_lies_elsewhere(run, tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    done = run("probe.py:build", "probe.py:build", "--repeats", 3).ok()
    assert [row["forked"] for row in done.rows] == [True, True]
    workers, parents, imports, buffers = workers_seen(tmp_path)
    assert (len(workers), len(parents), len(imports)) == (6, 1, 1)
    assert len(buffers) > 3
    assert not any(os.path.exists(f"/proc/{worker}") for worker in workers)


def test_imports_that_start_a_thread_are_not_forked(run, tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    (tmp_path / "sitecustomize.py").write_text(
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
    )
    done = run("probe.py:build", "-v", env={"PYTHONPATH": str(tmp_path)}).ok()
    assert done.rows[0]["forked"] is False
    assert "not forked" in done.stderr


@pytest.mark.slow
def test_no_fork_starts_every_worker_afresh_and_they_take_as_much_memory(run, tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    done = run("probe.py:build", "--repeats", 2, "--no-fork").ok()
    assert "forked" not in done.rows[0]
    assert len(workers_seen(tmp_path)[2]) == 2
    plain, forked = (
        one.rows[0]["memory"]["host_peak_bytes"] for one in (done, run("probe.py:build").ok())
    )
    assert forked == pytest.approx(plain, rel=0.05)


def test_a_process_that_spins_on_the_same_core_is_reported(infermeter, tmp_path):
    model = onnx_models.dense(tmp_path / "m.onnx")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        done = infermeter(
            "run", model, model, "--repeats", 1, "--max-time", "1s", "--ci-width", "0.001%"
        )
    finally:
        spinner.kill()
        spinner.wait()
        os.sched_setaffinity(0, allowed)
    assert "host-busy" in done.ok().all_codes
    assert done.case["host_load"]["cores"] == 1
    assert done.case["host_load"]["others"] > 0.25
    assert all(row["interference"]["preemptions"] > 0 for row in done.rows)
