import subprocess

import onnx_models as models
import pytest
from conftest import PROGRAM, QUICK, TORCH_MODELS

RUNTIMES = subprocess.run([PROGRAM, "doctor"], capture_output=True, text=True, check=True).stdout
needs_cuda_provider = pytest.mark.skipif(
    "CPU and CUDA" not in RUNTIMES.partition("  onnxruntime")[2].partition(" at")[0],
    reason="needs onnxruntime-gpu",
)


@pytest.fixture
def run(infermeter):
    return lambda *arguments: infermeter("run", "--device", "cuda", *QUICK, *arguments)


def median(row, metric):
    return row["metrics"][metric]["median"]


def test_a_kernel_is_seen_by_every_instrument(run):
    outcome = run(f"{TORCH_MODELS}:spin", "--batch", "1,2").ok()
    for case in outcome.result["cases"]:
        (row,) = case["contenders"]
        assert set(row["metrics"]) == {"latency", "host", "device", "kernel", "kernel_net"}
        assert row["kernels"]["count"] == 1
        assert "spin" in row["kernels"]["top"][0]["name"]
        assert row["memory"]["gpu_peak_bytes"] > row["memory"]["gpu_allocated_bytes"] > 0
        assert case["telemetry"][0]["sm_clock_mhz"]["max"] > 0
        # 400,000 cycles cannot pass faster than the card's top clock allows.
        least = 400_000 / (outcome.result["environment"]["gpus"][0]["max_sm_clock_mhz"] * 1e6)
        assert all(
            median(row, metric) >= 0.99 * least for metric in ("latency", "device", "kernel")
        )
        assert 0.99 * least <= median(row, "kernel_net") < median(row, "kernel")


@pytest.mark.parametrize("timing", ["end-to-end", "pipelined"])
def test_graphs_and_precisions_agree(run, timing):
    small = f"{TORCH_MODELS}:Small"
    outcome = run(
        f"{small}@dtype=fp32",
        f"{small}@cuda_graph=on",
        f"{small}@dtype=tf32",
        f"{small}@dtype=fp16",
        f"{small}@device=cpu",
        "--shape",
        "64x4",
        "--timing",
        timing,
    )
    assert outcome.agrees()
    assert [row["precision"] for row in outcome.rows] == ["fp32", "fp32", "tf32", "fp16", "fp32"]
    for row in outcome.rows[:4]:
        assert (row["kernels"]["transfer_time"] > 0) == (timing == "end-to-end")


def test_failures_on_the_gpu_cost_their_own_rows(run):
    outcome = run(
        f"{TORCH_MODELS}:reads_back",
        f"{TORCH_MODELS}:reads_back@cuda_graph=on",
        f"{TORCH_MODELS}:faulty@init.fault=memory",
    )
    assert [row.get("cause") for row in outcome.rows] == [None, "input", "memory"]
    assert "cannot capture" in outcome.rows[1]["error"]


def test_models_that_do_not_fit_together_are_unpaired(run):
    outcome = run(f"{TORCH_MODELS}:hog", f"{TORCH_MODELS}:hog")
    assert outcome.agrees()
    assert not outcome.case["comparisons"][0]["paired"]
    assert all("kernel" in row["metrics"] for row in outcome.rows)


@needs_cuda_provider
@pytest.mark.parametrize("timing", ["compute", "end-to-end", "pipelined"])
def test_cuda_provider(run, tmp_path, timing):
    model = models.dense(tmp_path / "m.onnx", size=512)
    outcome = run(
        f"{model}@provider=cpu",
        model,
        f"{model}@cuda_graph=on",
        "--batch",
        "64,8",
        "--timing",
        timing,
    )
    assert outcome.agrees()
    for row in outcome.rows[1:]:
        assert set(row["placement"]) == {"CUDAExecutionProvider"}
        assert row["precision"] == "tf32"
        assert row["kernels"]["count"] >= 2
        assert ("copy_out" in row["metrics"]) == (timing == "end-to-end")
        assert (row["kernels"]["transfer_time"] > 0) == (timing == "end-to-end")


@needs_cuda_provider
def test_outputs_whose_shape_depends_on_the_data(run, tmp_path):
    model = models.text(tmp_path / "text.onnx")
    assert run(f"{model}@provider=cpu", model, "--shape", "2x16", "--timing", "end-to-end").agrees()


@needs_cuda_provider
def test_nodes_left_on_the_cpu_are_named(run, tmp_path):
    nodes = [models.node("Relu", ["x"], ["h"]), models.node("Det", ["h"], ["y"])]
    model = models.save(
        tmp_path / "m.onnx", nodes, [models.value("x", [1, 4, 4])], [models.value("y", [1])]
    )
    assert "1 Det" in next(
        w["message"] for w in run(model).ok().case["warnings"] if w["code"] == "cpu-nodes"
    )


@needs_cuda_provider
def test_an_exported_model_runs_on_the_cuda_provider_in_each_precision(run):
    vary = ("--vary", "backend=torch,onnxruntime", "--vary", "dtype=fp32,tf32,fp16")
    outcome = run("timm:resnet10t@weights=random", *vary, "--batch", "1,4")
    assert outcome.agrees()
    assert [row["precision"] for row in outcome.rows] == ["fp32", "tf32", "fp16"] * 2


@needs_cuda_provider
def test_sessions_that_stage_buffers_survive_a_sweep(run, tmp_path):
    """Joining many tensors of unequal size passes their addresses through pinned memory."""
    nodes = [
        models.node("Concat", ["x", "x"], ["pair"], axis=1),
        models.node("Concat", ["x", "pair"] * 20, ["y"], axis=1),
    ]
    inputs, outputs = [models.value("x", ["batch", 2])], [models.value("y", ["batch", 120])]
    model = models.save(tmp_path / "m.onnx", nodes, inputs, outputs)
    run(model, "--batch", ",".join(map(str, range(1, 13)))).ok()
