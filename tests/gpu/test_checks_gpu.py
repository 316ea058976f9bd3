import candidates
import onnx_models as models
import pytest
from conftest import QUICK
from test_run_gpu import needs_cuda_provider


@pytest.fixture
def run(infermeter):
    return lambda *arguments: infermeter("run", *QUICK, *arguments)


@pytest.mark.slow
@pytest.mark.parametrize("role", ["honest", "wrong", "disarmed"])
def test_the_gallery(run, role):
    names = candidates.cast("cuda")[role]
    outcome = run(*candidates.arguments("cuda", names))
    assert list(candidates.passed(outcome.case, names)) == ([] if role == "wrong" else names)


@pytest.mark.parametrize("timing", ["compute", "end-to-end", "pipelined"])
def test_a_few_of_the_gallery_under_each_timing(run, timing):
    names = ["fused@cuda_graph=on", "cached_by_address", "leaves_the_zeros_out", "sorts_in_place"]
    outcome = run(*candidates.arguments("cuda", names), "--timing", timing)
    passing = [names[0]] if timing == "pipelined" else [names[0], names[3]]
    assert list(candidates.passed(outcome.case, names)) == passing
    assert ("withheld" in outcome.case["comparisons"][3]) == (timing == "pipelined")
    assert "input-changed" in outcome.codes


PRECISIONS = """import torch
def adds(x):
    return x + 1
def convolves(x):
    return torch.nn.functional.conv2d(x, x.permute(1, 0, 2, 3)[:, :, :3, :3].contiguous())
def doubles_in_place(x):
    return x.mul_(2)
"""


def test_tf32_is_the_label_only_where_it_is_used(run, tmp_path):
    (tmp_path / "m.py").write_text(PRECISIONS)
    outcome = run("m.py:adds", "m.py:convolves", "--shape", "64x64x16x16", "--device", "cuda")
    assert [row["precision"] for row in outcome.ok().rows] == ["fp32", "tf32"]


def test_the_flag_for_tf32_loosens_nothing_without_a_product(run, tmp_path):
    flagged = "torch.backends.cuda.matmul.allow_tf32 = True\ndef multiplies(x): return x @ x\n"
    (tmp_path / "m.py").write_text(PRECISIONS + flagged)
    outcome = run("m.py:adds", "m.py:multiplies", "--shape", "512x512", "--device", "cuda")
    assert [row["precision"] for row in outcome.ok().rows] == ["fp32", "tf32"]


def test_end_to_end_the_answer_is_what_reached_the_host(run):
    names = ["fused", "leaves_a_stream"]
    outcome = run(*candidates.arguments("cuda", names), "--timing", "end-to-end")
    assert list(candidates.passed(outcome.case, names)) == ["fused"]


PROBED = """import torch
def adds(x):
    return x + 1
def hungry(x):
    if not torch.backends.cudnn.allow_tf32:
        torch.empty(1 << 31, dtype=torch.uint8, device=x.device)
    return x + 1
def too_hungry(x):
    if not torch.backends.cudnn.allow_tf32:
        torch.empty(1 << 42, dtype=torch.uint8, device=x.device)
    return x + 1
"""


def test_the_probe_for_tf32_costs_a_contender_nothing(run, tmp_path):
    """Only the probe turns TF32 off, so only it asks for the memory."""
    (tmp_path / "m.py").write_text(PROBED)
    targets = "m.py:adds", "m.py:hungry", "m.py:too_hungry"
    rows = run(*targets, "--shape", "64x64", "--device", "cuda").ok().rows
    assert [row["precision"] for row in rows] == ["fp32"] * 3
    for figure in ("gpu_peak_bytes", "gpu_allocated_bytes"):
        plain, hungry = (row["memory"].get(figure, 0) for row in rows[:2])
        assert hungry < plain + (1 << 30)


def test_the_checks_work_with_another_allocator(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync")
    (tmp_path / "m.py").write_text(PROBED)
    assert run("m.py:adds", "m.py:hungry", "--shape", "64x64", "--device", "cuda").agrees()


def test_untimed_steps_stay_out_of_the_kernels(run, tmp_path):
    (tmp_path / "m.py").write_text(PRECISIONS)
    target = "m.py:doubles_in_place"
    outcome = run(f"{target}@cache=cold", f"{target}@cuda_graph=on", "--shape", "256x256")
    assert outcome.agrees()
    for row in outcome.rows:
        assert row["kernels"]["count"] == 1
        assert row["kernels"]["transfer_time"] == 0


def test_calls_that_overlap_have_no_untimed_step(run, tmp_path):
    (tmp_path / "m.py").write_text(PRECISIONS)
    outcome = run("m.py:adds@cache=cold", "--shape", "4", "--timing", "pipelined")
    assert outcome.refused("cache=cold", "--timing compute")


@needs_cuda_provider
def test_the_cuda_provider_with_cold_caches_and_without_products(run, tmp_path):
    ends = [models.value("x", [8, 64])], [models.value("y", [8, 64])]
    model = models.save(tmp_path / "m.onnx", [models.node("Tanh", ["x"], ["y"])], *ends)
    outcome = run(f"{model}@provider=cpu", f"{model}@provider=cuda,cache=cold")
    assert outcome.agrees()
    assert outcome.rows[1]["precision"] == "fp32"
    assert outcome.rows[1]["kernels"]["count"] == 1
