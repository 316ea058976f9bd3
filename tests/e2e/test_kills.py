"""A suite of all three kinds is killed at random moments, and its disk fills up."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import onnx_models
import pytest
from conftest import PROGRAM, ROOT, read_result

EARLIER = ROOT / "tests/fixtures/result-v1-run.json"
CASES, REQUESTS = 7, 60


@pytest.fixture
def command(tmp_path, server):
    onnx_models.dense(tmp_path / "m.onnx")
    (tmp_path / "s.toml").write_text(f"""
        defaults = {{ device = "cpu", max-time = "0.1s", repeats = 2, warmup = 1, set.threads = 1 }}
        [[run]]
        targets = ["m.onnx", "m.onnx"]
        batch = [1, 2]
        [[load]]
        url = "{server.url}"
        prompt = "x"
        width = 8
        requests = {REQUESTS}
        max-time = "1m"
        vary.delay = [0.003, 0.004]
        [[ops]]
        ops = ["silu", "copy"]
        dims = [32, 64]
        repeats = 1
    """)
    return [PROGRAM, "suite", tmp_path / "s.toml", "-q", "-o"]


def survivors(mark):
    """The processes that have inherited `mark`, running or suspended."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [path.parent.name] if mark.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


def assert_finished(path):
    result = read_result(path)
    rows = [row for case in result["cases"] for row in case["contenders"]]
    assert result["complete"]
    assert len(result["cases"]) == CASES
    assert {row["status"] for row in rows} == {"ok"}
    assert [row["requests"]["ok"] for row in rows if "requests" in row] == [REQUESTS] * 2


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_a_kill_leaves_a_valid_result_and_no_worker_and_resuming_finishes(tmp_path, command, kills):
    saved, mark = tmp_path / "r.json", f"killed-{tmp_path}"
    start = time.monotonic()
    subprocess.run([*command, saved], check=True, capture_output=True)
    whole, moments = time.monotonic() - start, random.Random(0)
    for kill in range(kills):
        saved.unlink()
        if kill % 2:
            shutil.copy(EARLIER, saved)
        with subprocess.Popen(
            [*command, saved], env=os.environ | {"MARK": mark}, stdout=subprocess.DEVNULL
        ) as job:
            time.sleep(moments.uniform(0, whole))
            job.kill()
        deadline = time.monotonic() + 30
        while survivors(mark):
            assert time.monotonic() < deadline, survivors(mark)
        if kill % 2 or saved.exists():
            assert (
                read_result(saved) == json.loads(EARLIER.read_text())
                or "entry" in read_result(saved)["cases"][0]
            )
        subprocess.run([*command, saved, "--resume"], check=True, capture_output=True)
        assert_finished(saved)


def no_room_past(size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


def run_out_of_room(command, saved, **options):
    done = subprocess.run([*command, saved], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 1
    assert f"cannot write '{saved}'" in done.stderr
    assert "silu" in done.stdout
    assert saved.read_bytes() == EARLIER.read_bytes()
    assert not list(saved.parent.glob("*.tmp"))


def test_when_files_cannot_grow_the_earlier_result_is_whole_and_resuming_finishes(
    tmp_path, command
):
    saved = Path(shutil.copy(EARLIER, tmp_path / "r.json"))
    run_out_of_room(command, saved, preexec_fn=no_room_past(3000))
    subprocess.run([*command, saved, "--resume"], check=True, capture_output=True)
    assert_finished(saved)


@pytest.mark.slow
def test_the_same_on_a_disk_that_is_full(tmp_path, command):
    disk = tmp_path / "disk"
    disk.mkdir()
    size = f"size={EARLIER.stat().st_size + 8192}"
    if subprocess.run(["mount", "-t", "tmpfs", "-o", size, "none", disk], check=False).returncode:
        pytest.skip("needs the right to mount")
    try:
        saved = Path(shutil.copy(EARLIER, disk / "r.json"))
        run_out_of_room(command, saved)
        subprocess.run(["mount", "-o", "remount,size=100m", disk], check=True)
        subprocess.run([*command, saved, "--resume"], check=True, capture_output=True)
        assert_finished(saved)
    finally:
        subprocess.run(["umount", disk], check=True)
