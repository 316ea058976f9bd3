import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import layered
import numpy as np
import onnxruntime
import pytest
from conftest import PROGRAM, read_result
from onnx_models import node

import infermeter as api

CPU = "--device", "cpu"


def fates(case):
    return {candidate["name"]: candidate["fate"] for candidate in case["tuning"]["candidates"]}


@pytest.fixture
def wasteful(tmp_path):
    """Only the runtime's optimiser sees that the slow part of this model is a constant."""
    waste = [
        node("Expand", ["one", "many"], ["ones"]),
        node("Tanh", ["ones"], ["tangents"]),
        node("ReduceMax", ["tangents"], ["factor"], keepdims=0),
        node("Mul", ["a", "factor"], ["b"]),
    ]
    weights = {"one": np.float32([1]), "many": np.array([200_000])}
    np.save(tmp_path / "x.npy", np.random.default_rng(0).standard_normal((40, 64), np.float32))
    return layered.chain(tmp_path / "m.onnx", waste, weights)


def test_the_winner_is_confirmed_on_unseen_rows_and_kept(infermeter, wasteful, tmp_path):
    keys = "backend=onnxruntime,optimization=off,threads=1,dtype=fp32"
    fixed = "--set", keys, "--input", "x.npy", "--batch", 2
    search = "--vary", "optimization=all", "--vary", "provider=cpu,nothing", "--keep", "best"
    outcome = infermeter("tune", wasteful, *CPU, *fixed, *search, "--budget", "30s").ok()
    tuning, (comparison,) = outcome.case["tuning"], outcome.case["comparisons"]
    assert sorted(fates(outcome.case).values()) == ["failed", "winner"]
    assert (tuning["winner"], tuning["unseen_rows"]) == (comparison["contender"], True)
    assert (comparison["verdict"], comparison["outputs"]["rows"]) == ("faster", 20)
    assert "never saw" in outcome.unwrapped

    use = "import load,numpy as n;n.save('y', load.load().run(None, {'x': n.load('../x.npy')})[0])"
    subprocess.run([sys.executable, "-c", use], cwd=tmp_path / "best", check=True)
    (expected,) = onnxruntime.InferenceSession(wasteful).run(
        None, {"x": np.load(tmp_path / "x.npy")}
    )
    assert np.load(tmp_path / "best/y.npy") == pytest.approx(expected, abs=1e-5)
    path = {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
    again = ["sh", "best/repeat.sh", "--iterations", "10"]
    assert "agree" in subprocess.check_output(again, cwd=tmp_path, env=os.environ | path, text=True)

    (tmp_path / "best/load.py").write_text("mine")
    assert infermeter("tune", wasteful, "--keep", "best").refused("best/load.py", "changed")
    assert (tmp_path / "best/load.py").read_text() == "mine"


@pytest.mark.parametrize("quantize", ["static", "dynamic"])
def test_a_wide_layer_makes_int8_right(run, tmp_path, quantize):
    model = layered.with_an_outlier(tmp_path / "m.onnx", size=64)
    narrow = f"{model}@dtype=int8,quantize={quantize}"
    contenders = narrow, f"{narrow},wide=[layer3,spike]", f"{narrow},wide=[layer33]"
    outcome = run(model, *contenders, "--batch", 8)
    assert [one["outputs"]["agree"] for one in outcome.case["comparisons"]] == [False, True]
    assert "did you mean 'layer3'" in outcome.rows[3]["error"]


def test_the_layers_that_narrowing_harms_are_ranked_first(tmp_path):
    from infermeter._adapters.onnx_sensitivity import Adapter

    rows = np.random.default_rng(0).standard_normal((8, 64), np.float32)
    info = {"name": "x", "dtype": "fp32", "shape": [8, 64]}
    task = {"shapes": [[info]], "inputs": [{"info": info, "data": [rows.ctypes.data, rows.nbytes]}]}

    def first(model, **settings):
        return json.loads(Adapter({"target": str(model), "settings": settings}).rank(task))[0]

    spiked = layered.with_an_outlier(tmp_path / "spiked.onnx", size=64)
    assert first(spiked, dtype="int8", quantize="dynamic") == ["layer3"]
    assert first(spiked, dtype="int8", quantize="static") == ["layer3", "spike"]
    scaled = [
        node("Mul", ["a", "gain"], ["big"], "up"),
        node("Div", ["big", "gain"], ["b"], "down"),
    ]
    overflowing = layered.chain(tmp_path / "big.onnx", scaled, {"gain": np.float32(5e4)})
    assert first(overflowing, dtype="fp16") == ["up", "down"]


def test_nothing_may_beat_the_baseline_in_a_suite_or_from_python(wasteful, tmp_path):
    keys = {"backend": "onnxruntime", "threads": 1, "dtype": "fp32"}
    result = api.tune(wasteful, device="cpu", set=keys, vary={"optimization": ["off"]})
    assert result.winner is None
    assert "Nothing beats m.onnx" in result.render("markdown")
    (tmp_path / "s.toml").write_text(
        '[[tune]]\ntarget = "m.onnx"\ndevice = "cpu"\n'
        'set = "backend=onnxruntime,threads=1,dtype=fp32,optimization=all"\n'
        'metric = "throughput"\nslo = "latency=1s"\nbatch = [1, 64]\nbudget = "10s"\n'
    )
    (case,) = api.suite(tmp_path / "s.toml").cases
    assert (case["entry"], case["contenders"][0]["items_per_call"]) == ("tune 1", 64)


def test_ctrl_c_leaves_what_was_found(wasteful, tmp_path):
    saved = tmp_path / "r.json"
    keys = "backend=onnxruntime,optimization=off"
    command = [PROGRAM, "tune", wasteful, *CPU, "--set", keys, "-o", saved]
    command += ["--vary", "optimization=all,extended,basic", "--vary", "threads=1,2,3,4"]
    environment = os.environ | {"INFERMETER_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        while not saved.exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "The best so far is" in process.communicate()[0]
    assert process.returncode == 130
    (case,) = read_result(saved)["cases"]
    assert "best" in fates(case).values()
    assert "winner" not in case["tuning"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--slo", "20ms"), "latency=20ms"),
        (("--slo", "latency=20"), "latency=20ms"),
        (("--batch", "1,8"), "--metric throughput"),
        (("--shape", "1x64,2x64"), "one shape"),
        (("--vary", "thread=1,2"), "did you mean 'threads'"),
        (("--budget", "soon"), "--budget"),
        (("m.onnx",), "one model"),
    ],
)
def test_bad_flags(infermeter, wasteful, flags, words):
    assert infermeter("tune", wasteful, *flags).refused(words)
