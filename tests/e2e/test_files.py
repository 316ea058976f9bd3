"""Pipes, outputs that cannot be written, runs that share a folder, and masked contenders."""

import gzip
import os
import subprocess

import onnx_models
import pytest
from conftest import PROGRAM, read_result
from sample_results import fixture, fixture_path, save


@pytest.fixture
def command(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [PROGRAM, "load", server.url, "--width", "8", "--height", "8", "--prompt", "a cat"]


def finish(command, **options):
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(command, stderr=subprocess.PIPE, timeout=60, check=False, **options)


@pytest.mark.parametrize("in_a_suite", [False, True])
def test_packed_prompts_come_from_a_pipe(command, server, tmp_path, in_a_suite):
    (tmp_path / "s.toml").write_text(
        f"[[load]]\nurl = '{server.url}'\nprompt = 'a cat'\nprompt_file = '/dev/stdin'"
    )
    piped = [PROGRAM, "suite", "s.toml"] if in_a_suite else [*command, "--prompt-file=/dev/stdin"]
    done = finish(piped, input=gzip.compress('{"prompt": "一只狗"}'.encode("gb18030")))
    assert done.returncode == 0, done.stderr
    assert b"--encoding" in done.stderr
    assert [body["prompt"] for body in server.bodies] == ["a cat", "一只狗"]


def test_runs_that_start_together_keep_their_own_results(command, tmp_path):
    programs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [program.wait() for program in programs] == [0] * 6
    assert [read_result(path)["complete"] for path in tmp_path.iterdir()] == [True] * 6


def test_bad_input_leaves_no_file(command, tmp_path):
    assert finish([*command, "--prompt-file", "missing.txt"]).returncode == 2
    assert not list(tmp_path.iterdir())


def test_a_full_standard_output_is_an_error_and_files_are_saved(command):
    with open("/dev/full", "w") as full:
        for words in ([*command, "-o", "r.json"], [PROGRAM, "report", "r.json"], [PROGRAM, "-h"]):
            done = finish(words, stdout=full)
            assert (done.returncode, b"standard output: No space" in done.stderr) == (1, True)


def test_a_closed_pipe_is_no_error(command):
    reader, writer = os.pipe()
    os.close(reader)
    status = finish([*command, "-o", "r.json"], stdout=writer).returncode
    os.close(writer)
    assert (status, read_result("r.json")["complete"]) == (0, True)


def test_a_file_size_limit_is_explained(tmp_path):
    report = [PROGRAM, "report", fixture_path("run"), "-o", tmp_path / "page.html"]
    done = finish(["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", *report])
    assert (done.returncode, b"ulimit -f" in done.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["op-costs", "gbench", "csv", "junit"])
def test_an_empty_export_is_refused(infermeter, tmp_path, name):
    result = fixture("run") | ({} if name == "op-costs" else {"cases": []})
    path = save(result, tmp_path / "r.json")
    assert infermeter("report", path, "-o", f"{name}:out", save=False).refused(name)
    assert not (tmp_path / "out").exists()


def test_masked_contenders_stay_apart(command, tmp_path):
    load = [*command, "--requests", "20", "--vary", "stop_token=AAAA,BBBB", "--save-images", "i"]
    runs = [
        finish([*load, "-o", "a.json", "--fail-if-slower", "5000%"]),
        finish([*load, "-o", "b.json"]),
        finish([*load, "-o", "b.json", "--resume"]),
        finish([PROGRAM, "report", "a.json", "-o", "a.html"]),
        finish([PROGRAM, "compare", "a.json", "b.json", "-o", "c.json"]),
    ]
    assert [done.returncode for done in runs] == [0] * 5
    (comparison, *_) = read_result("a.json")["cases"][0]["comparisons"]
    names = (comparison["baseline"], comparison["contender"])
    assert names == ("stop_token=***", "stop_token=*** #2")
    assert len(read_result("c.json")["cases"]) == len(list((tmp_path / "i").iterdir())) == 2
    written = [path.read_bytes() for path in tmp_path.glob("*.json")]
    written += [str(path).encode() for path in tmp_path.glob("i/*")]
    assert b"BBBB" not in b"".join(written + [done.stdout + done.stderr for done in runs])


def test_a_path_that_looks_like_keys_is_a_path(run, tmp_path):
    (tmp_path / "run@lr=0.1").mkdir()
    onnx_models.dense(tmp_path / "run@lr=0.1/a.onnx")
    outcome = run("run@lr=0.1/a.onnx", "run@lr=0.1/a.onnx@threads=1", "--repeats", 1).ok()
    assert [row["target"] for row in outcome.rows] == ["run@lr=0.1/a.onnx"] * 2


def test_a_combination_that_cannot_exist_is_skipped_unless_it_is_alone(infermeter, run, tmp_path):
    (tmp_path / "m.py").write_text("M = None")
    (tmp_path / "s.toml").write_text(
        "[[run]]\ntarget = 'm.py:M'\nvary = ['backend=torch,onnxruntime', 'dtype=bf16,int8']"
    )
    plan = infermeter("suite", "s.toml", "--dry-run", save=False).ok().stdout
    assert "contenders: torch dtype=bf16, onnxruntime dtype=int8\n" in plan
    assert run("m.py:M@dtype=int8").refused("needs backend=onnxruntime")
    model = onnx_models.dense(tmp_path / "a.onnx")
    outcome = run(model, "--vary", "backend=onnxruntime,tensorrt", "--vary", "device=cpu").ok()
    assert (len(outcome.rows), "skipped" in outcome.codes) == (1, True)
