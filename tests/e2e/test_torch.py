"""Starting PyTorch takes seconds, so each test puts several contenders into one command."""

import json

import pytest
import torch
from conftest import ROOT, TORCH_MODELS
from torch_models import Small

SMALL = f"{TORCH_MODELS}:Small"


def test_every_form_of_one_model_gives_the_same_answer(run, tmp_path):
    torch.manual_seed(0)
    model, example = Small().eval(), (torch.randn(2, 4),)
    program = torch.export.export(model, example, dynamic_shapes=({0: torch.export.Dim("batch")},))
    torch.export.save(program, tmp_path / "program.pt2")
    torch.onnx.export(program, f=tmp_path / "model.onnx", verbose=False)
    targets = [SMALL, "torch_models:instance@dtype=bf16", "program.pt2", "model.onnx"]
    if hasattr(torch.jit, "save"):
        torch.jit.save(torch.jit.script(model), tmp_path / "script.pt")
        targets.append("script.pt")

    outcome = run(*targets, "--batch", "3,5", env={"PYTHONPATH": str(TORCH_MODELS.parent)})

    assert outcome.agrees()
    assert [row["precision"] for row in outcome.rows[:4]] == ["fp32", "bf16", "fp32", "fp32"]
    assert 0 < outcome.case["comparisons"][0]["outputs"]["rel_l2"] < 0.02
    assert all(row["inputs"][0]["shape"] == [3, 4] for row in outcome.rows)


@pytest.mark.skipif(not hasattr(torch.jit, "save"), reason="needs TorchScript")
def test_torchscript_loads_whatever_its_file_and_its_modules_are_called(run, tmp_path):
    in_package = type("Net", (Small,), {"__module__": "zoo.models.net"})
    for kind, file in ((Small, "models.pt"), (in_package, "net.pt")):
        torch.manual_seed(0)
        torch.jit.trace(kind().eval(), torch.zeros(2, 4)).save(tmp_path / file)
    assert run("models.pt", "net.pt", "--shape", "2x4").agrees()


def test_channels_last_reaches_weights_and_inputs_and_keeps_the_answer(run, tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Conv2d):\n"
        "    def __init__(self, last):\n"
        "        super().__init__(3, 4, 3)\n"
        "        self.last, self.volume = last, torch.nn.Conv3d(1, 1, 1)\n"
        "    def forward(self, x):\n"
        "        assert x.is_contiguous() == self.weight.is_contiguous() != self.last\n"
        "        return super().forward(x)\n"
    )
    last = "net.py:Net@layout=channels_last,init.last=true"
    outcome = run("net.py:Net@init.last=false", last, "--shape", "2x3x8x8")
    assert outcome.agrees()
    assert "input-changed" not in outcome.codes


def test_compiled_contenders_share_weights(run):
    mlp = ROOT / "examples/mlp.py:MLP"
    outcome = run(
        mlp, "--shape", "8x1", "--set", "init.hidden=16,threads=1", "--vary", "compile=off,default"
    )
    assert outcome.agrees()
    assert not outcome.codes & {"weights-differ", "recompiling", "not-compiled"}
    assert [row["details"]["threads"] for row in outcome.rows] == [1, 1]


@pytest.mark.slow
def test_aotinductor_package(run, tmp_path):
    torch.manual_seed(0)
    program = torch.export.export(Small().eval(), (torch.randn(2, 4),))
    torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "compiled.pt2"))
    assert run(SMALL, "compiled.pt2", "--shape", "2x4").agrees()
    assert run("compiled.pt2", "--shape", "9x4").status != 0


def test_call_and_arguments(run):
    outcome = run(
        SMALL,
        f"{SMALL}@call=body",
        f"{SMALL}@arg.scale=2",
        f"{SMALL}@init.width=3",
        "--shape",
        "2x4",
    )
    body, doubled, narrower = (c["outputs"] for c in outcome.ok().case["comparisons"])
    assert body["agree"]
    assert doubled["rel_l2"] == pytest.approx(1)
    assert "2x3" in narrower["reason"]


def test_token_ids_and_nested_outputs(run):
    tokens = f"{TORCH_MODELS}:Tokens"
    outcome = run(tokens, tokens, "--shape", "input_ids=2x64", "--shape", "attention_mask=2x64")
    assert outcome.agrees()
    assert [tensor["dtype"] for tensor in outcome.rows[0]["inputs"]] == ["int64", "int64"]


def test_example_inputs_are_used_and_restored(infermeter):
    target = f"{TORCH_MODELS}:with_example"
    outcome = infermeter(
        "run", target, target, "--device", "cpu", "--batch", "6", "--iterations", "10"
    )
    assert outcome.agrees()
    assert [tensor["shape"] for tensor in outcome.rows[0]["inputs"]] == [[6, 3], [6]]


def test_timm_at_another_image_size(run):
    outcome = run(
        "timm:test_vit", "--set", "weights=random", "--image-size", "32x64", "--batch", "2"
    )
    assert outcome.ok().rows[0]["inputs"][0]["shape"] == [2, 3, 32, 64]


def test_printing_corrupts_nothing(run):
    outcome = run(f"{TORCH_MODELS}:noisy", "--shape", "1").ok()
    assert "calling" not in outcome.stdout + outcome.stderr


def test_warnings_about_the_model(run):
    unseeded = f"{TORCH_MODELS}:unseeded"
    outcome = run(unseeded, unseeded, f"{TORCH_MODELS}:recompiling", "--shape", "2x4")
    assert {"weights-differ", "outputs-differ", "recompiling"} <= outcome.ok().codes


def test_mistakes_name_their_cause(run):
    mistakes = {
        f"{TORCH_MODELS}:Smal": "did you mean 'Small'",
        f"{SMALL}@init.widht=3": "did you mean 'init.width'",
        f"{SMALL}@call=bdoy": "did you mean 'body'",
        "no_such_package.models:Net": "No module named 'no_such_package'",
        SMALL: "refused its input (x=2x5:fp32)",
    }
    outcome = run(*mistakes, "--shape", "2x5")
    assert outcome.status == 2
    for line, words in zip(outcome.stderr.splitlines(), mistakes.values(), strict=True):
        assert words in line


def test_secrets_stay_out_of_files_and_messages(run, tmp_path):
    (tmp_path / "private.py").write_text(
        "def make(token):\n    print(token)\n    raise OSError(token)\n"
    )
    outcome = run("private.py:make@init.token=hf_abc123", "--verbose")
    assert outcome.rows[0]["error"] == "OSError: *** (private.py, line 3)"
    assert "abc123" not in outcome.stdout + outcome.stderr + json.dumps(outcome.result)
