"""Engines on a GPU: with a stand-in for each release, and with TensorRT where it is installed.

ONNX Runtime on the CPU gives the right answers.
"""

import importlib.util
import re

import numpy as np
import onnx_models as models
import pytest
import tensorrt_engines as engines
from conftest import QUICK
from tensorrt_engines import TensorRT, batches
from tensorrt_stand_in.plan import altered

STAGES = {"copy_in", "compute", "copy_out"}
every_release = pytest.mark.parametrize("release", engines.RELEASES)


@pytest.fixture
def release():
    return "11"


@pytest.fixture
def trt(release, tmp_path):
    if release != "real" and importlib.util.find_spec("cupy") is None:
        pytest.skip("the stand-in needs CuPy")
    return TensorRT.of(release, tmp_path)


@pytest.fixture
def run(infermeter, trt):
    def invoke(*arguments):
        outcome = infermeter("run", *QUICK, "--repeats", "1", *arguments, env=trt.env)
        for row in outcome.rows if outcome.result else ():
            if re.search("another GPU.*for RTX.*compute capability", row.get("error", "")):
                pytest.skip("TensorRT for RTX does not run on this GPU")
        return outcome

    return invoke


def reference(model):
    return f"{model}@provider=cpu"


def errors(outcome, case=0):
    assert outcome.result, outcome.stderr
    return [row.get("error", "") for row in outcome.result["cases"][case]["contenders"]]


@every_release
@pytest.mark.parametrize("timing", ["compute", "end-to-end", "pipelined"])
def test_engines_and_their_graphs_give_the_answer(run, trt, tmp_path, timing):
    model = models.dense(tmp_path / "m.onnx")
    engine = trt.build(model, *batches(2, 64))
    outcome = run(
        reference(model), engine, f"{engine}@cuda_graph=on", "--batch", "2,64", "--timing", timing
    )
    assert outcome.agrees()
    copies = timing == "end-to-end"
    assert ("copy out" in outcome.stdout) == copies
    for profile, case in enumerate(outcome.result["cases"]):
        for row in case["contenders"][1:]:
            expected = {"latency", "host", "device", "kernel", "kernel_net"}
            expected |= STAGES if copies else set()
            assert set(row["metrics"]) == expected
            assert all(metric["min"] > 0 for metric in row["metrics"].values())
            assert row["kernels"]["count"] >= 1
            assert (row["kernels"]["transfer_time"] > 0) == copies
            assert row["details"]["profile"] == profile
            assert row["details"]["engine_bytes"] == engine.stat().st_size
            assert row["details"]["buffers_bytes"] == 2 * case["params"]["batch"] * 32 * 4


def test_each_copy_is_timed_by_itself(run, trt, tmp_path):
    """64 MB go in and a single number comes out."""
    size = 1 << 24
    nodes = [models.node("Relu", ["small"], ["y"])]
    inputs = [models.value("big", [1, size]), models.value("small", [1, 1])]
    model = models.save(tmp_path / "m.onnx", nodes, inputs, [models.value("y", [1, 1])])
    (row,) = run(trt.build(model), "--timing", "end-to-end").ok().rows
    least = 4 * size / 1e12  # no link between host and GPU moves a terabyte a second
    assert row["metrics"]["copy_in"]["min"] > least > row["metrics"]["copy_out"]["min"]


@every_release
def test_every_tensor_has_its_own_type(run, trt, tmp_path):
    model = engines.mixed(tmp_path / "m.onnx")
    engine = trt.build(model, {name: [3, 5] for name in ("x", "pixels", "ids")})
    outcome = run(reference(model), engine, "--timing", "end-to-end")
    assert outcome.agrees()
    assert [(t["dtype"], t["shape"]) for t in outcome.rows[1]["inputs"]] == [
        (dtype, [3, 5]) for dtype in ("fp16", "uint8", "int32")
    ]


@every_release
@pytest.mark.parametrize(
    ("timing", "above"), [("compute", 0), ("end-to-end", 0), ("end-to-end", 99)]
)
def test_outputs_whose_shape_depends_on_the_data(run, trt, tmp_path, timing, above):
    if trt.release == "real" and engines.REAL == "tensorrt_rtx":
        pytest.skip("TensorRT for RTX has no NonZero")
    model = engines.finder(tmp_path / "m.onnx", above)
    engine = trt.build(model, *batches(1, 64))
    outcome = run(
        reference(model), engine, f"{engine}@cuda_graph=on", "--batch", "1,64", "--timing", timing
    )
    for index, case in enumerate(outcome.result["cases"]):
        assert errors(outcome, index)[1] == ""
        assert "'places' depends on the data" in errors(outcome, index)[2]
        (comparison,) = case["comparisons"]
        if above == 99:
            # Nothing is that large, and two empty outputs do not show agreement.
            assert "outputs" not in comparison
            assert "empty" in comparison["not_compared"][0]
        else:
            assert comparison["outputs"]["agree"]


@every_release
def test_a_shape_tensor_lives_on_the_host(run, trt, tmp_path):
    model = engines.reshaper(tmp_path / "m.onnx")
    engine = trt.build(model, {"size": [2]}, values={"size": [4, 16]})
    if not trt.describe(engine)["inputs"][0]["ranges"]:
        outcome = run(engine)
        assert "give them with --input" in " ".join((outcome.stdout + outcome.stderr).split())
        np.save(tmp_path / "size.npy", np.array([4, 16]))
        assert run(reference(model), engine, "--input", "size=size.npy").agrees()
        return
    assert run(reference(model), engine, "--timing", "end-to-end").agrees()
    np.save(tmp_path / "size.npy", np.array([8, 8]))
    outcome = run(engine, "--input", "size=size.npy")
    assert "the values of 'size' from 4x16 to 4x16, not 8x8" in outcome.stdout + outcome.stderr


@every_release
def test_precision_comes_from_the_engine(run, trt, tmp_path):
    dense = models.dense(tmp_path / "m.onnx")
    exact = trt.build(dense, *batches(64), name="int8.engine", settings={"dtype": "fp32"})
    half = trt.build(engines.half(tmp_path / "h.onnx"), *batches(64), name="fp32.plan")
    int8 = trt.build(engines.quantised(tmp_path / "q.onnx"), *batches(64), name="fp16.trt")
    lying = engines.with_ultralytics_header(exact, tmp_path / "yolo.engine", args={"half": True})
    outcome = run(reference(dense), exact, half, int8, lying).ok()
    precisions = [row["precision"] for row in outcome.rows[1:]]
    # A real engine may not show that its kernels are free of TF32.
    plain = "tf32" if trt.release == "real" and "precision-unknown" in outcome.codes else "fp32"
    assert precisions == [plain, "fp16", "int8", plain]
    assert all(comparison["outputs"]["agree"] for comparison in outcome.case["comparisons"])


def test_what_an_engine_does_not_tell_is_marked(run, trt, tmp_path):
    engine = trt.build(models.dense(tmp_path / "m.onnx"), *batches(1))
    silent = altered(engine, tmp_path / "fp16.engine", detailed=False, gpu="similar")
    outcome = run(engine, silent).ok()
    assert [row["precision"] for row in outcome.rows] == ["tf32", "unknown"]
    assert {"precision-unknown", "other-gpu"} <= outcome.codes


@pytest.mark.parametrize("release", engines.STAND_INS)
def test_memory_is_that_of_the_profile_in_use(run, trt, tmp_path):
    engine = trt.build(models.dense(tmp_path / "m.onnx"), *batches(1, 64))
    (row,) = run(engine, "--batch", "1").ok().rows
    batch = 64 if trt.release == "8.6" else 1  # 8.6 has one size for all profiles
    assert row["details"]["activations_bytes"] == 2 * batch * 32 * 4
    tells_weights = trt.release in ("10", "11")
    assert row["memory"].get("gpu_allocated_bytes") == (4096 + 256 + 256 if tells_weights else None)


@every_release
def test_shapes_that_an_engine_cannot_take_cost_their_rows(run, trt, tmp_path):
    model = models.dense(tmp_path / "m.onnx")
    ranged = trt.build(model, *batches(1, 4), settings={"build.profiles": "one"})
    fixed = trt.build(models.dense(tmp_path / "fixed.onnx", batch=2))
    outcome = run(ranged, fixed, f"{ranged}@profile=1", "--batch", "8,2")
    assert outcome.status != 0
    assert "'x' from 1x32 to 4x32, not 8x32" in errors(outcome)[0]
    assert "fixes the batch size" in errors(outcome)[1]
    assert "has 1 optimisation profile" in errors(outcome)[2]
    assert errors(outcome, 1)[:2] == ["", ""]


@every_release
def test_damaged_engines_cost_their_rows(run, trt, tmp_path):
    engine = trt.build(models.dense(tmp_path / "m.onnx"), *batches(1))
    whole = engine.read_bytes()
    (tmp_path / "cut.engine").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "noise.engine").write_bytes(bytes(range(256)))
    (tmp_path / "header.engine").write_bytes(b"\xff\xff\xff\x7f{}" + whole)
    good, *bad = errors(run(engine, "cut.engine", "noise.engine", "header.engine"))
    assert good == ""
    assert all("corrupt" in error for error in bad), bad


@pytest.mark.parametrize(
    ("changes", "keys", "message"),
    [
        ({"version": "10.3.0"}, "", "another version of TensorRT"),
        ({"gpu": "incompatible"}, "", "another GPU"),
        ({"host_code": True}, "", "host_code=on"),
        ({"host_code": True}, "@host_code=on", None),
        ({"layout": "CHW2"}, "", "kCHW2"),
        ({"fault": "returned"}, "", "cannot run the engine"),
        ({"fault": "logged"}, "", "a layer failed"),
        ({"fault": "waits"}, "@cuda_graph=on", "cannot capture"),
        ({}, "@plugins=./absent.so", "cannot load './absent.so'"),
        ({}, "@profile=first", "profile"),
    ],
)
def test_refusals_name_their_cause(run, trt, tmp_path, changes, keys, message):
    engine = trt.build(models.dense(tmp_path / "m.onnx"), *batches(1))
    other = altered(engine, tmp_path / "other.engine", **changes)
    good, bad = errors(run(engine, f"{other}{keys}"))
    assert good == ""
    assert message in bad if message else bad == ""


def test_plugins_are_loaded_before_the_engine(run, trt, tmp_path):
    itself = engines.plugin_library(tmp_path / "itself.so", registers_itself=True)
    engines.plugin_library(tmp_path / "asked.so", registers_itself=False)
    standard = trt.build(engines.unary(tmp_path / "s.onnx", "StandardNegate"), *batches(1))
    model = engines.unary(tmp_path / "m.onnx", "LibraryNegate")
    engine = trt.build(model, *batches(1), settings={"plugins": str(itself)})
    outcome = run(
        reference(engines.unary(tmp_path / "neg.onnx", "Neg")),
        standard,
        f"{engine}@plugins=itself.so",
        f"{engine}@plugins=[libm.so.6,asked.so]",
        engine,
    )
    assert [c["outputs"]["agree"] for c in outcome.case["comparisons"]] == [True] * 3
    assert "plugins=PATH" in errors(outcome)[4]
    assert "LibraryNegate" in errors(outcome)[4]


@pytest.mark.parametrize("timing", ["compute", "end-to-end"])
def test_every_row_reaches_an_engine_and_its_graph(run, trt, tmp_path, timing):
    model = models.dense(tmp_path / "m.onnx")
    engine = trt.build(model, *batches(2))
    np.save(tmp_path / "x.npy", np.random.default_rng(0).standard_normal((7, 32), np.float32))
    contenders = reference(model), f"{engine}@cache=cold", f"{engine}@cuda_graph=on"
    outcome = run(*contenders, "--input", "x=x.npy", "--batch", "2", "--timing", timing)
    assert outcome.agrees()
    assert [c["outputs"]["rows_agreeing"] for c in outcome.case["comparisons"]] == [7, 7]


@pytest.mark.parametrize("release", ["11", engines.RELEASES[-1]])
def test_the_layers_of_an_engine_are_timed(run, tmp_path):
    model = models.dense(tmp_path / "m.onnx")
    outcome = run(reference(model), f"{model}@backend=tensorrt", "--layers").ok()
    *layers, rest = outcome.rows[1]["layers"]
    assert layers
    assert all(layer["time"] > 0 for layer in layers)
    assert rest["kind"] == "unaccounted"
