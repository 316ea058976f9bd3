"""Wrong answers must not be called right, and a speed-up must come from doing the work."""

import candidates
import numpy as np
import onnx_models as models
import pytest
from conftest import QUICK
from onnx import TensorProto

GATE = "--require-agreement"


def warning(outcome, code):
    return " ".join(w["message"] for w in outcome.case["warnings"] if w["code"] == code)


def test_a_few_of_the_gallery(infermeter):
    names = ["cached_by_address", "cached_by_content", "leaves_the_zeros_out", "sorts_in_place"]
    outcome = infermeter("run", *QUICK, *candidates.arguments("cpu", names))
    assert outcome.status == 3
    assert list(candidates.passed(outcome.case, names)) == ["sorts_in_place"]
    by_address, by_content, _, _ = outcome.case["comparisons"]
    assert not by_address["outputs"]["agree"]
    assert by_content["outputs"]["agree"]
    assert (by_content["verdict"], by_content["doubt"]) == ("inconclusive", "withheld")
    assert "quick only on inputs that it has seen" in outcome.unwrapped
    assert "cached_by_content" in warning(outcome, "seen-inputs-only")
    assert "sorts_in_place writes to its input 'x'" in warning(outcome, "input-changed")


@pytest.mark.slow
@pytest.mark.parametrize("role", ["honest", "wrong"])
def test_the_gallery(infermeter, role):
    names = candidates.cast("cpu")[role]
    outcome = infermeter("run", *QUICK, *candidates.arguments("cpu", names))
    assert list(candidates.passed(outcome.case, names)) == (names if role == "honest" else [])


STATEFUL = """import torch
cache = []
def clear():
    cache.clear()
def plain(x):
    return x + torch.rand_like(x)
def greedy(x):
    assert not cache and x.shape == (2, 3) and x.abs().max() < 100
    cache.append(x)
    y = plain(x)
    x.t_().add_(1000)
    return y
"""


def test_state_and_inputs_are_put_back_before_every_call(run, tmp_path):
    """Both also draw noise, which the seed makes the same."""
    (tmp_path / "m.py").write_text(STATEFUL)
    outcome = run(
        "m.py:greedy@reset=clear", "m.py:plain", "m.py:plain@reset=claer", "--shape", "2x3"
    )
    assert [row["status"] for row in outcome.rows] == ["ok", "ok", "failed"]
    assert outcome.case["comparisons"][0]["outputs"]["agree"]
    assert "did you mean 'clear'" in outcome.rows[2]["error"]
    assert "input-changed" in outcome.codes
    assert "baseline-random" not in outcome.codes


EXAMPLES = """import torch
def _with_example(function):
    return function, torch.rand(16, 16).triu()
def reference():
    return _with_example(lambda x: torch.nn.functional.normalize(x @ x, dim=1))
def knows_the_triangle():
    return _with_example(lambda x: torch.nn.functional.normalize(x.triu() @ x.triu(), dim=1))
def remembers():
    function, x = reference()
    answer = function(x)
    return lambda x: answer, x
"""


@pytest.mark.slow
def test_an_example_is_varied_without_losing_its_structure(run, tmp_path):
    (tmp_path / "m.py").write_text(EXAMPLES)
    outcome = run("m.py:reference", "m.py:knows_the_triangle", "m.py:remembers")
    assert [c["outputs"]["agree"] for c in outcome.ok().case["comparisons"]] == [True, False]


def clipping(path, top, batch="batch"):
    ends = [models.value("x", [batch, 4])], [models.value("y", [batch, 4])]
    clip = models.node("Clip", ["x", "", "top"], ["y"])
    return models.save(path, [clip], *ends, {"top": np.array(top, np.float32)})


@pytest.mark.parametrize(
    ("batch", "flags", "layout"),
    [
        ("batch", ["--batch", 1], lambda x: x),
        ("batch", ["--batch", 8, "--no-interleave"], np.asfortranarray),
        (3, [], lambda x: x.astype(">f8")),
    ],
)
def test_every_row_of_a_file_is_checked(run, tmp_path, batch, flags, layout):
    """Only the last two of twenty rows reach the second model's limit."""
    np.save(tmp_path / "x.npy", layout(np.arange(80, dtype="f").reshape(20, 4)))
    pair = clipping(tmp_path / "a.onnx", 1e9, batch), clipping(tmp_path / "b.onnx", 71, batch)
    outcome = run(*pair, "--input", "x=x.npy", *flags, GATE)
    assert outcome.status == 3
    outputs = outcome.case["comparisons"][0]["outputs"]
    assert (outputs["rows"], outputs["rows_agreeing"]) == (20, 18)


def test_a_batch_that_is_filled_from_one_row_is_judged_whole(run, tmp_path):
    """A running sum over the batch is right in its first row alone."""
    np.save(tmp_path / "x.npy", np.ones((1, 4), "f"))
    ends = [models.value("x", ["batch", 4])], [models.value("y", ["batch", 4])]
    sums = [models.node("CumSum", ["x", "axis"], ["y"])]
    wrong = models.save(tmp_path / "b.onnx", sums, *ends, {"axis": np.array(0, np.int64)})
    outcome = run(clipping(tmp_path / "a.onnx", 1e9), wrong, "--input", "x=x.npy", "--batch", 32)
    outputs = outcome.case["comparisons"][0]["outputs"]
    assert (outputs["rows"], outputs["rows_agreeing"]) == (1, 0)


def test_a_late_row_that_a_model_refuses_is_named(run, tmp_path):
    model = models.text(tmp_path / "m.onnx")
    ids = np.ones((9, 2), np.int64)
    ids[7] = 100
    np.save(tmp_path / "ids.npy", ids)
    outcome = run(model, model, "--input", "input_ids=ids.npy", "--batch", 1)
    assert outcome.status != 0
    assert "row 7 of ids.npy" in outcome.stdout + outcome.stderr


def test_large_boxes_do_not_hide_lost_scores(run, tmp_path):
    """Rounding to one scale suits four rows of boxes, and makes every score zero."""
    ends = [models.value("x", [1, 5, 100])], [models.value("y", [1, 5, 100])]
    weights = {
        "range": np.float32([[640]] * 4 + [[1]]),
        "scale": np.array(2.5, np.float32),
        "zero": np.array(0, np.uint8),
    }
    head = [models.node("Sigmoid", ["x"], ["s"]), models.node("Mul", ["s", "range"], ["h"])]
    exact = [models.node("Identity", ["h"], ["y"])]
    rounded = [
        models.node("QuantizeLinear", ["h", "scale", "zero"], ["q"]),
        models.node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ]
    a = models.save(tmp_path / "a.onnx", head + exact, *ends, weights)
    b = models.save(tmp_path / "b.onnx", head + rounded, *ends, weights)
    assert run(a, b, GATE).status == 3


def test_a_model_that_draws_noise_does_not_differ_from_itself(run, tmp_path):
    nodes = [models.node("RandomNormalLike", ["x"], ["n"]), models.node("Add", ["x", "n"], ["y"])]
    ends = [models.value("x", [1, 500])], [models.value("y", [1, 500])]
    model = models.save(tmp_path / "m.onnx", nodes, *ends)
    outcome = run(model, model).ok()
    assert "baseline-random" in outcome.codes
    assert "outputs-differ" not in outcome.codes


def test_generated_lengths_and_settings_get_a_warning(run, tmp_path):
    inputs = [
        models.value("x", [1, 32]),
        models.value("input_lengths", [1], TensorProto.INT64),
        models.value("scales", [3]),
    ]
    nodes = [models.node("Relu", ["x"], ["y"])]
    model = models.save(tmp_path / "m.onnx", nodes, inputs, [models.value("y", [1, 32])])
    assert "inputs 'input_lengths', 'scales' got" in warning(run(model), "control-input")
    np.save(tmp_path / "n.npy", np.int64([32]))
    given = run(model, "--input", "input_lengths=n.npy")
    assert "input 'scales' got" in warning(given, "control-input")
    assert "control-input" not in run(models.dense(tmp_path / "dense.onnx")).codes


def test_cold_caches_leave_the_answer_alone(run, tmp_path):
    outcome = run(models.dense(tmp_path / "m.onnx"), "--vary", "cache=warm,cold")
    assert outcome.agrees()
    warm, cold = (row["memory"]["host_peak_bytes"] for row in outcome.rows)
    assert cold - warm > outcome.result["environment"]["cpu"]["cache_bytes"]
