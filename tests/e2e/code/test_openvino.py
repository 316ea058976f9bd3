"""The backend `openvino`."""

import subprocess
import sys

import layered
import numpy as np
import onnx_models as models
import pytest
from onnx_models import node

pytest.importorskip("openvino")
FP32 = "@backend=openvino,dtype=fp32"


def test_it_agrees_and_tells_what_it_really_used(run, tmp_path):
    model = models.dense(tmp_path / "m.onnx")
    chosen = f"{model}@backend=openvino,threads=1,hint=throughput"
    outcome = run(model, f"{model}{FP32}", chosen, "--batch", "1,3")
    assert outcome.agrees()
    _, exact, own = outcome.rows
    assert exact["precision"] == "fp32"
    assert (own["details"]["threads"], own["details"]["hint"]) == ("1", "throughput")
    error = outcome.case["comparisons"][1]["outputs"]["rel_l2"]
    assert (own["precision"] != "fp32") == ("precision-lowered" in outcome.codes) == (error > 1e-4)


def test_it_reads_ir_and_every_kind_of_input(run, tmp_path):
    model = models.text(tmp_path / "text.onnx")
    save = "import openvino as v; v.save_model(v.Core().read_model('text.onnx'), 'ir.xml', False)"
    subprocess.run([sys.executable, "-c", save], cwd=tmp_path, check=True)
    assert run(
        model, f"{model}{FP32}", "ir.xml@dtype=fp32", "--shape", "2x5", "--shape", "2x5"
    ).agrees()
    (tmp_path / "ir.bin").unlink()
    assert run("ir.xml").refused("ir.bin")
    (tmp_path / "other.xml").write_text("<html/>")
    assert run("other.xml").refused("not a model")


def test_outputs_that_are_constant_or_passed_through_stay_right(run, tmp_path):
    ends = [models.value("x", [4])], [models.value(name, [4]) for name in ("same", "fixed")]
    nodes = [node("Identity", ["x"], ["same"]), node("Neg", ["w"], ["fixed"])]
    model = models.save(tmp_path / "m.onnx", nodes, *ends, {"w": np.ones(4, np.float32)})
    assert run(model, f"{model}{FP32}").agrees()


def test_an_input_may_be_a_scalar(run, tmp_path):
    ends = [models.value("x", ["batch", 4]), models.value("s", [])], [models.value("y", None)]
    model = models.save(tmp_path / "m.onnx", [node("Mul", ["x", "s"], ["y"])], *ends)
    assert run(model, f"{model}{FP32}").agrees()


def test_bf16_reaches_an_onnx_file_only_for_openvino(run, tmp_path):
    model = models.dense(tmp_path / "m.onnx")
    assert run(model, "--set", "dtype=bf16").refused("bf16")
    assert run(model, "--set", "dtype=bf16,backend=openvino").ok().rows[0]["backend"] == "openvino"


def test_a_bad_property_costs_one_row(run, tmp_path):
    model = models.dense(tmp_path / "m.onnx")
    outcome = run(model, f"{model}@backend=openvino,property.NO_SUCH=1")
    assert [row["status"] for row in outcome.rows] == ["ok", "failed"]
    assert "NO_SUCH" in outcome.rows[1]["error"]


def test_layers_are_matched_and_a_wrong_one_is_named(run, tmp_path):
    plain = layered.chain(tmp_path / "a.onnx", size=1024)
    wrong = layered.chain(
        tmp_path / "b.onnx", [node("Sqrt", ["a"], ["b"], name="middle")], size=1024
    )
    layers = run(plain, f"{wrong}{FP32}", "--layers").ok().case["comparisons"][0]["layers"]
    assert layers["matched"][1] > 0.9
    assert layers["jump"]["layer"] == "middle"


def test_tune_and_doctor_know_it(infermeter, tmp_path):
    model = layered.with_an_outlier(tmp_path / "m.onnx")
    flags = ("--set", "threads=1", "--vary", "backend=openvino", "--vary", "dtype=fp32")
    tuning = (
        infermeter("tune", model, *flags, "--budget", "10s", "--device", "cpu").ok().case["tuning"]
    )
    assert [one["settings"]["backend"] for one in tuning["candidates"]] == ["openvino"]
    assert tuning["candidates"][0]["fate"] in ("winner", "slower")
    assert "openvino" in infermeter("doctor", save=False).stdout
