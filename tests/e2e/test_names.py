"""Checks what contenders are called, and what is said of those without a verdict."""

import json
import os
import pty
import subprocess

import onnx_models
import pytest
from conftest import PROGRAM, ROOT

import infermeter as api

BRIEF = ("--repeats", 1, "--iterations", 3, "--warmup", 1, "--device", "cpu")
RELEASED = ROOT / "tests/fixtures/result-v1-run.json"


def names_in(case):
    names = [row["name"] for row in case["contenders"]]
    assert [[c["baseline"], c["contender"]] for c in case["comparisons"][:1]] == [names]
    return names


def test_run_saves_the_names_and_every_view_says_why_there_is_no_verdict(infermeter, tmp_path):
    onnx_models.dense(tmp_path / "m.onnx")
    flags = ("run", "m.onnx", "--vary", "threads=1,2", *BRIEF)
    assert infermeter(*flags, "--names", "a").refused("2 contenders: 'threads=1', 'threads=2'")
    outcome = infermeter(*flags, "--names", "one,<b>two", "-q", "-o", "r.md", "-o", "r.html").ok()
    assert names_in(outcome.case) == ["one", "<b>two"]
    assert "of 10 rounds)" in outcome.stdout
    assert outcome.stdout.count("Inconclusive for <b>two: there are too few rounds") == 1
    for file in ("r.md", "r.html"):
        text = (tmp_path / file).read_text()
        assert "two: there are too few rounds" in text
        assert "for <b>two" not in text


def test_python_passes_names_whole_and_gives_the_doubt():
    result = api.ops(
        ops="silu", dims=16, vary={"threads": [1, 2]}, names=["a, 1", "b (2"], device="cpu",
        repeats=1, iterations=3, warmup=1,
    )  # fmt: skip
    (found,) = result.comparisons
    assert (found.baseline, found.contender, found.doubt) == ("a, 1", "b (2", "few-rounds")
    assert api.read(RELEASED).comparisons[0].doubt is None


def test_load_resumes_only_under_the_same_names(infermeter, server):
    flags = ("load", server.url, "--prompt", "p", "--vary", "side=0,1", "-o", "kept.json")
    outcome = infermeter(*flags, "--names", "a,b").ok()
    assert names_in(outcome.case) == ["a", "b"]
    assert "--requests" in outcome.stdout
    assert "nothing to resume" in infermeter(*flags, "--names", "a,b", "--resume").ok().stderr
    assert infermeter(*flags, "--names", "b,a", "--resume").refused("not this job's")
    assert infermeter(*flags, "--resume").refused("not this job's")


def test_a_suite_entry_has_names_and_is_measured_again_under_others(infermeter, server, tmp_path):
    entry = f'[[load]]\nurl = "{server.url}"\nprompt = "p"\nvary = "side=0,1"\n'
    flags = ("suite", "s.toml", "-o", "kept.json", "--resume")
    for names in (["a", "b"], ["b", "a"]):
        (tmp_path / "s.toml").write_text(f"{entry}names = {json.dumps(names)}")
        assert names_in(infermeter(*flags).ok().case) == names
    (tmp_path / "s.toml").write_text(f'{entry}names = ["a", "a"]')
    assert infermeter(*flags).refused("line 5", "'a' twice")


def test_compare_names_its_sides(infermeter):
    outcome = infermeter("compare", RELEASED, RELEASED, "--names", "main,branch")
    assert names_in(outcome.case) == ["main", "branch"]
    assert "branch vs main" in outcome.stdout
    assert "the same run is on both sides. Give other files." in outcome.unwrapped


def test_report_renames_saved_contenders(infermeter):
    result = json.loads(RELEASED.read_text())
    count = len({row["name"] for case in result["cases"] for row in case["contenders"]})
    case = infermeter("report", RELEASED, "--names", ",".join("wxyz"[:count])).ok().case
    assert [row["name"] for row in case["contenders"]] == list("wxyz"[:count])
    assert (case["comparisons"][0]["baseline"], case["comparisons"][0]["contender"]) == ("w", "x")


@pytest.mark.parametrize("folder", ["", "models/of/the/second/week/"])
def test_a_terminal_shows_what_differs_between_long_names(tmp_path, folder):
    text = RELEASED.read_text()
    for row in json.loads(text)["cases"][0]["contenders"]:
        text = text.replace(json.dumps(row["name"]), json.dumps(folder + row["name"]))
    (tmp_path / "r.json").write_text(text)
    screen, end = pty.openpty()
    subprocess.run([PROGRAM, "report", "r.json"], cwd=tmp_path, stdout=end, check=True, timeout=60)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(end)
    assert shown.startswith(f"Names are shortened: NAME stands for '{folder}NAME") == bool(folder)
    assert "vs a.onnx " in shown
    assert shown.count("week/") == bool(folder)
