"""Conversions and the Python API on a GPU."""

import importlib.util

import pytest
from conftest import QUICK, ROOT

import infermeter as api


@pytest.mark.skipif(
    not any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx"))), reason="needs TensorRT"
)
def test_a_pytorch_model_becomes_an_engine_in_each_precision_and_is_built_once(infermeter):
    # Without convolutions, which TensorRT for RTX cannot build in int8 on every GPU.
    model = f"{ROOT}/examples/mlp.py:MLP@init.features=64"
    engines = [f"{model},backend=tensorrt,dtype={dtype}" for dtype in ("tf32", "fp16", "int8")]
    flags = ("--shape", "16x64,64x64", *QUICK)
    outcome = infermeter("run", model, *engines, *flags)
    assert outcome.agrees()
    assert [row["precision"] for row in outcome.rows[2:]] == ["fp16", "int8"]
    assert [step["step"] for step in outcome.rows[3]["conversions"]] == ["export", "int8", "engine"]
    again = infermeter("run", engines[2], *flags).ok()
    assert all(step["cached"] for step in again.rows[0]["conversions"])


@pytest.mark.skipif(
    not any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx"))), reason="needs TensorRT"
)
def test_a_transformer_is_calibrated_for_tensorrt_on_its_own_text(infermeter, tmp_path):
    pytest.importorskip("transformers")
    import tiny_transformers

    tiny_transformers.classifier(tmp_path / "model")
    words = tiny_transformers.WORDS[5:]
    rows = (" ".join(words[i // 5**j % 5] for j in range(1 + i % 3)) for i in range(80))
    (tmp_path / "d.txt").write_text("\n".join(rows))
    others = ("model@dtype=fp16", "model@backend=tensorrt,dtype=int8")
    flags = ("--data", "d.txt", "--agree", "labels", "--min-agreement", "90%", *QUICK)
    outcome = infermeter("run", "model", *others, *flags)
    assert outcome.agrees()
    assert outcome.case["comparisons"][1]["outputs"]["rows"] == 60


def test_a_race_waits_for_the_gpu():
    import torch

    def spin(cycles):
        return lambda: torch.cuda._sleep(cycles)

    torch.cuda.init()
    result = api.race({"long": spin(4_000_000), "short": spin(1_000_000)}, iterations=50)
    long, _ = result.to_records()
    assert long["device"] == "cuda:0"
    assert long["host_median"] < long["latency_median"] / 10
    assert result.comparisons[0].verdict == "faster"
