import layered
import numpy as np
import onnx_models as models
import pytest
from conftest import ROOT
from onnx_models import node

NET = f"{ROOT}/tests/models/layered.py:net"
SLOW_WHEN_LOADED_AGAIN = """
import pathlib, time, torch
class Pause(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.seconds = 0.02 * pathlib.Path("loaded").exists()
        pathlib.Path("loaded").touch()
    def forward(self, x):
        time.sleep(self.seconds)
        return x + 1
def Net():
    return torch.nn.Sequential(Pause())
"""


def slowest(row):
    return max(row["layers"][:-1], key=lambda layer: layer["time"])["name"]


def most_changed(layers):
    def change(group):
        return abs(group.get("contender", 0) - group.get("baseline", 0))

    return max(layers["groups"], key=change)["name"]


def test_a_slow_node_comes_first_and_what_has_no_partner_says_so(run, tmp_path):
    detour = [
        node("Expand", ["a", "many"], ["copies"], name="copy"),
        node("Tanh", ["copies"], ["all"], name="middle"),
        node("ReduceMax", ["all", "axis"], ["b"], keepdims=0),
    ]
    weights = {"many": np.array([20000, 1, 1]), "axis": np.array([0])}
    slow = layered.chain(tmp_path / "slow.onnx", detour, weights)
    outcome = run(layered.chain(tmp_path / "a.onnx"), slow, "--layers")
    assert outcome.agrees()
    plain, planted = outcome.rows
    assert [layer["name"] for layer in plain["layers"][:-1]] == ["first", "middle", "last"]
    assert sum(layer["share"] for layer in planted["layers"]) == pytest.approx(1)
    assert slowest(planted) in ("copy", "middle", "b")
    groups = outcome.case["comparisons"][0]["layers"]["groups"]
    assert [group["name"] for group in groups if "baseline" not in group] == ["copy", "b"]
    assert "no match" in outcome.stdout


@pytest.mark.parametrize(
    ("middle", "cause"),
    [
        (node("Clip", ["a", "low", "high"], ["b"], name="middle"), "saturation"),
        (node("Sqrt", ["a"], ["b"], name="middle"), "nan"),
        (node("Mul", ["a", "huge"], ["b"], name="middle"), "overflow"),
        (node("Neg", ["a"], ["b"], name="middle"), "other-values"),
    ],
)
def test_the_layer_at_which_the_error_jumps_is_named(run, tmp_path, middle, cause):
    bounds = {"low": np.float32(-0.5), "high": np.float32(0.5), "huge": np.float32(3e38)}
    right = layered.chain(
        tmp_path / "a.onnx", [node("LeakyRelu", ["a"], ["b"], "middle", alpha=1.0)]
    )
    outcome = run(right, layered.chain(tmp_path / "b.onnx", [middle], bounds), "--layers").ok()
    jump = outcome.case["comparisons"][0]["layers"]["jump"]
    assert (jump["layer"], jump["cause"], jump["before"]) == ("middle", cause, 0)
    assert "The error jumps at middle" in outcome.stdout


def test_a_lone_model_with_external_data_and_nameless_nodes(run, tmp_path):
    (tmp_path / "folder").mkdir()
    model = models.dense(tmp_path / "folder/m.onnx", save_as_external_data=True)
    outcome = run(model, "--layers").ok()
    assert {source for layer in outcome.rows[0]["layers"] for source in layer["sources"]} == {
        "h",
        "y",
    }
    assert "slowest layers" in outcome.stdout


def test_pytorch_is_matched_with_its_export_and_its_faults_are_named(run):
    contenders = "init.pause=0.02", "dtype=fp16", "backend=onnxruntime"
    outcome = run(
        NET, *(f"{NET}@{keys}" for keys in contenders), "--set", "init.gain=1e6", "--layers"
    )
    slow, half, exported = (comparison["layers"] for comparison in outcome.ok().case["comparisons"])
    assert slowest(outcome.rows[1]) == most_changed(slow) == "middle"
    assert (half["jump"]["layer"], half["jump"]["cause"]) == ("middle", "overflow")
    fused = next(layer for layer in outcome.rows[3]["layers"] if "conv" in layer["sources"])
    assert fused["sources"][:3] == ["conv", "norm", "act"]
    assert exported["matched"][0] == pytest.approx(1)
    assert {"norm", "act", "middle", "pool"} <= {layer["name"] for layer in exported["errors"]}
    assert all(layer["error"] < 1e-4 for layer in exported["errors"])


def test_layers_that_take_far_longer_than_the_call_get_a_note(run, tmp_path):
    (tmp_path / "m.py").write_text(SLOW_WHEN_LOADED_AGAIN)
    outcome = run("m.py:Net", "--shape", 4, "--layers", "--repeats", 1).ok()
    assert "layers-inflated" in outcome.codes
