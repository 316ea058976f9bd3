import subprocess
import sys
import zipfile

import onnx_models as models
import pytest
from conftest import TORCH_MODELS

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


@pytest.fixture
def model(tmp_path):
    return models.dense(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("m.onnx", None, "does not exist"),
        ("m.py:Net", None, "does not exist"),
        ("m.onnx", b"", "is empty"),
        ("m.pt2", b"", "is empty"),
        ("m.onnx", LFS, "git lfs pull"),
        ("m.pt", LFS, "git lfs pull"),
        ("m.onnx", b"<!DOCTYPE html>", "web page"),
        ("m.onnx", b"PK\x03\x04rest", "zip archive"),
        ("m.onnx", b"just some text", "not an ONNX model"),
        ("m.pt", b"PK\x03\x04" + bytes(100), "truncated"),
        ("m.pt", b"just some text", "not a TorchScript"),
        ("m.safetensors", b"\x02" + bytes(7) + b"{}", "state dict"),
        ("m.tflite", b"data", "cannot tell what kind"),
        ("m.py", b"x = 1", "m.py:MyModel"),
    ],
)
def test_files_that_are_not_models(run, tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert run(name).refused(words)


@pytest.mark.parametrize("kept", [10, 2000, -3])
def test_truncated_onnx(run, model, kept):
    model.write_bytes(model.read_bytes()[:kept])
    assert run(model).refused("truncated")


@pytest.mark.parametrize("saved_as", ["weights", "models"])
def test_state_dict(run, tmp_path, saved_as):
    with zipfile.ZipFile(tmp_path / "weights.pth", "w") as archive:
        archive.writestr(f"{saved_as}/data.pkl", b"")
    assert run("weights.pth").refused("state dict", "file.py:FUNCTION")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--shape", "1x33"], "cannot take 1x33"),
        (["--shape", "1x3x"], "not a shape"),
        (["--batch", "100000000000"], "too large for memory"),
        (["--shape", "9000000000000000000x32"], "too large for memory"),
        (["--set", "thraeds=2"], "did you mean 'threads'"),
        (["--vary", "compile=off,default"], "unknown key 'compile'"),
        (["--set", "provider=cdua"], "did you mean 'cuda'"),
        (["--set", "provider=nowhere.so"], "does not exist"),
        (["--iteration", "5"], "did you mean --iterations"),
        (["--iterations", "0"], "--iterations"),
        (["--timing", "e2e"], "end-to-end"),
        (["--device", "gpu"], "cuda:N"),
        (["--python", "/no/such/python"], "/no/such/python"),
        (["-o", "result.xyz"], ".json"),
        (["-o", "model.onnx/result.json"], "cannot write"),
        (["-o", "json:model.onnx"], "overwrite the input"),
    ],
)
def test_bad_flags(run, model, flags, words):
    before = model.read_bytes()
    outcome = run(model, *flags)
    assert outcome.refused(words)
    assert outcome.result is None
    assert model.read_bytes() == before


def test_cuda_without_a_gpu(run, model):
    assert run(model, "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": ""}).refused("no CUDA GPU")


def test_absent_runtimes_say_what_to_install(run, infermeter, model, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    assert run(f"{TORCH_MODELS}:Small", "--python", "bare").refused("pip install torch")
    assert run(model, "--python", "bare/bin/python").refused("pip install -U onnxruntime")
    assert infermeter("doctor", "--python", "bare", save=False).ok().stdout.count("missing") >= 3


def test_bad_input_leaves_an_earlier_result(run, model, tmp_path):
    run(model, "-o", "deep/folder/kept.json").ok()
    kept = (tmp_path / "deep/folder/kept.json").read_text()
    assert run(model, "--shape", "1x33", "-o", "deep/folder/kept.json").refused()
    assert (tmp_path / "deep/folder/kept.json").read_text() == kept


@pytest.mark.parametrize("command", [[], ["run"], ["ops"], ["load"], ["doctor"]])
def test_help_has_examples(infermeter, command):
    assert "Examples:" in infermeter(*command, "--help", save=False).ok().stdout


def test_unknown_command(infermeter):
    assert infermeter("rnu", save=False).refused("did you mean 'run'")
