import numpy as np
import onnx_models
import pytest
from conftest import ROOT, TORCH_MODELS

SOURCE = """
import torch
from helper import ACTIVATION

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 16)
        self.layer.bias.data = torch.load("bias.pt")

    def forward(self, x, gain=1.0):
        y = self.layer(x) * gain
        return {"x": ACTIVATION(y), "sum": y.abs().sum(1)}
"""


def steps(row):
    return [(step["step"], step["cached"]) for step in row.get("conversions", [])]


def test_a_model_is_converted_once_and_again_when_its_weights_or_source_change(run, tmp_path):
    import torch

    (tmp_path / "net.py").write_text(SOURCE)
    (tmp_path / "helper.py").write_text("from torch import relu as ACTIVATION")
    torch.save(torch.zeros(16), tmp_path / "bias.pt")
    flags = ("--shape", "1x16", "--batch", "1,5", "--set", "arg.gain=2")

    first = run("net.py:Net", "--vary", "backend=torch,onnxruntime", *flags, "--keep", "kept")
    assert first.agrees()
    assert [case["contenders"][1]["inputs"][0]["shape"][0] for case in first.result["cases"]] == [
        1,
        5,
    ]
    assert [steps(row) for row in first.rows] == [[], [("export", False)]]
    assert not first.codes & {"weights-differ", "inputs-differ"}
    (kept,) = (tmp_path / "kept").iterdir()
    assert kept.name == first.rows[1]["conversions"][0]["file"]
    run(kept, "--batch", 3).ok()

    def again():
        return steps(run("net.py:Net@backend=onnxruntime", *flags).ok().rows[0])

    assert again() == [("export", True)]
    torch.save(torch.ones(16), tmp_path / "bias.pt")
    assert again() == [("export", False)]
    (tmp_path / "helper.py").write_text("from torch import relu as ACTIVATION  # edited")
    assert again() == [("export", False)]


def test_an_onnx_file_is_narrowed_and_calibrated_on_all_the_rows_of_its_input(run, tmp_path):
    model = onnx_models.dense(tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    before = set(tmp_path.iterdir())
    outcome = run(model, "--vary", "dtype=fp32,fp16,int8", "--batch", 8)
    assert outcome.agrees()
    assert [row["precision"] for row in outcome.rows] == ["fp32", "fp16", "int8"]
    half, quantised = (c["outputs"]["rel_l2"] for c in outcome.case["comparisons"])
    assert 0 < half < 2e-3 < quantised
    assert "calibrated-on-noise" in outcome.codes
    assert {path.name for path in set(tmp_path.iterdir()) - before} == {"saved.json", "cache"}

    def error_with(last_row):
        rows = np.random.default_rng(0).standard_normal((9, 32), np.float32)
        rows[-1] *= last_row
        np.save(tmp_path / "x.npy", rows)
        outcome = run(model, "--vary", "dtype=fp32,int8", "--batch", 2, "--input", "x=x.npy").ok()
        assert steps(outcome.rows[1]) == [("int8", False)]
        assert "calibrated-on-noise" not in outcome.codes
        return outcome.case["comparisons"][0]["outputs"]["rel_l2"]

    assert error_with(last_row=30) > 3 * error_with(last_row=1)


def test_a_damaged_artefact_is_made_again_and_a_narrow_file_is_left_as_it_is(run, tmp_path):
    model = onnx_models.dense(tmp_path / "m.onnx")
    run(model, "--set", "dtype=fp16").ok()
    assert steps(run(model, "--set", "dtype=fp16").ok().rows[0]) == [("fp16", True)]
    (artefact,) = (tmp_path / "cache").glob("*/*.onnx")
    artefact.write_bytes(artefact.read_bytes()[:-9])
    assert steps(run(model, "--set", "dtype=fp16").ok().rows[0]) == [("fp16", False)]
    outcome = run(artefact, "--vary", "dtype=fp16,fp32").ok()
    assert [steps(row) for row in outcome.rows] == [[], []]
    assert "precision-differs" in outcome.codes


def test_what_cannot_be_converted_costs_only_its_rows(run):
    outcome = run(
        f"{TORCH_MODELS}:branches",
        *("--vary", "backend=torch,onnxruntime", "--vary", "dtype=fp32,bf16,int8"),
    )
    assert outcome.status == 1
    errors = [row.get("error", "") for row in outcome.rows]
    assert errors[:2] == ["", ""]
    assert errors[2] == errors[3]
    assert errors[2].startswith("cannot export to ONNX")
    assert len(errors) == 4
    assert "skipped" in outcome.codes


def test_a_key_of_a_backend_that_nobody_uses_is_refused(run):
    target = f"{TORCH_MODELS}:Small"
    assert run(target, "--set", "provider=cpu").refused("provider", "backend=onnxruntime")
    assert run(f"{target}@backend=onnxruntime,compile=default").refused("backend=torch")


def test_dense_clip_takes_the_scripts_flags_and_its_modes_differ(run):
    target = f"{ROOT}/examples/dense_clip.py:model@init.depth=2"
    outcome = run(
        target, "--image-size", 70, 48, "--batch-size", 2, "--vary", "mode=vanilla,csa"
    ).ok()
    assert outcome.rows[0]["inputs"][0]["shape"] == [2, 3, 70, 48]
    assert outcome.case["comparisons"][0]["outputs"]["rel_l2"] > 0.1


@pytest.mark.slow
def test_dense_clip_exports_without_the_antialiasing_that_tensorrt_lacks(run, tmp_path):
    import onnx

    target = f"{ROOT}/examples/dense_clip.py:model@init.depth=1"
    backends = ("--vary", "backend=torch,onnxruntime")
    assert run(target, *backends, "--image-size", "64x48,32x96", "--keep", "kept").agrees()
    (file,) = (tmp_path / "kept").glob("*.onnx")
    attributes = [one for node in onnx.load(file).graph.node for one in node.attribute]
    assert attributes
    assert not any(one.name == "antialias" and one.i for one in attributes)


def test_an_upstream_open_clip_costs_only_its_row_and_mode_labels_the_file(run, tmp_path):
    onnx_models.identity(tmp_path / "clip.onnx", "images", ["batch", 3, "rows", "columns"])
    (tmp_path / "weights.pt").write_bytes(b"never read")
    outcome = run("--onnx-model", "clip.onnx", "--pytorch-model", "weights.pt", "--fp16")
    pytorch, file = outcome.rows
    assert outcome.status == 1
    assert "has no encode_dense" in pytorch["error"]
    assert pytorch["settings"] == {"dtype": "fp16", "mode": "csa", "weights": "weights.pt"}
    assert (file["status"], file["settings"]) == ("ok", {"mode": "csa"})
    assert file["inputs"][0]["shape"] == [1, 3, 560, 560]
    assert run("--all").refused("suite")


@pytest.mark.slow
def test_torchscript_and_token_models_export(run, tmp_path):
    import torch
    from torch_models import Small

    torch.jit.trace(Small().eval(), torch.zeros(2, 4)).save(tmp_path / "small.pt")
    vary = ("--vary", "backend=torch,onnxruntime")
    assert run("small.pt", "--shape", "1x4", "--batch", "1,3", *vary).agrees()
    assert run(f"{TORCH_MODELS}:Tokens", "--shape", "input_ids=1x8,4x1", *vary).agrees()
