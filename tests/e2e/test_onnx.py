import hashlib
import io

import numpy as np
import onnx_models as models
import pytest
from onnx import TensorProto, helper


def test_two_models_are_compared(run, tmp_path):
    old = models.dense(tmp_path / "old.onnx")
    models.dense(tmp_path / "new.onnx")
    outcome = run("old.onnx", "new.onnx", "--batch", "1,4", "--iterations", "40")

    assert outcome.agrees()
    assert outcome.result["complete"]
    assert [case["params"] for case in outcome.result["cases"]] == [{"batch": 1}, {"batch": 4}]
    assert (
        outcome.result["environment"]["models"]["old.onnx"]
        == hashlib.sha256(old.read_bytes()).hexdigest()
    )
    row = outcome.result["cases"][1]["contenders"][0]
    latency = row["metrics"]["latency"]
    assert latency["count"] == 40
    assert latency["p95"] == pytest.approx(np.percentile(latency["samples"], 95))
    assert row["throughput"] == pytest.approx(4 / latency["mean"])
    assert set(row["metrics"]) == {"latency"}
    assert set(row["memory"]) == {"host_peak_bytes"}
    assert sum(row["placement"]["CPUExecutionProvider"].values()) == 2
    assert "vs old.onnx" in outcome.stdout
    assert "\x1b" not in outcome.stdout + outcome.stderr


def test_different_answers_are_shown_and_can_be_a_gate(run, tmp_path):
    pair = models.dense(tmp_path / "a.onnx"), models.dense(tmp_path / "b.onnx", scale=1.01)
    outcome = run(*pair).ok()
    assert outcome.case["comparisons"][0]["outputs"]["rel_l2"] == pytest.approx(0.01, rel=1e-3)
    assert "DIFFER" in outcome.stdout
    assert run(*pair, "--require-agreement").status == 3
    assert run(*pair, "--require-agreement", "--tolerance", "0.02").status == 0


@pytest.mark.parametrize(
    "kind",
    [
        "FLOAT",
        "DOUBLE",
        "FLOAT16",
        "BFLOAT16",
        "INT8",
        "INT16",
        "INT32",
        "INT64",
        "UINT8",
        "UINT16",
        "UINT32",
        "UINT64",
        "BOOL",
        "FLOAT8E4M3FN",
        "FLOAT8E5M2",
        "INT4",
        "UINT4",
    ],
)
def test_every_element_type(run, tmp_path, kind):
    nodes = [models.node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)]
    inputs = [models.value("x", [3, 5], getattr(TensorProto, kind))]
    model = models.save(tmp_path / "m.onnx", nodes, inputs, [models.value("y", [3, 5])])
    assert run(model, model).agrees()


def test_token_ids_are_valid_and_axes_are_shared(run, tmp_path):
    model = models.text(tmp_path / "text.onnx")
    assert run(model).refused("'sequence'", "--shape input_ids=1x128")
    outcome = run(model, model, "--shape", "input_ids=2x16,2x300")
    assert outcome.agrees()
    shapes = [tensor["shape"] for tensor in outcome.result["cases"][1]["contenders"][0]["inputs"]]
    assert shapes == [[2, 300], [2, 300]]


def test_a_free_batch_axis_is_one_and_said_so(run, tmp_path):
    outcome = run(models.dense(tmp_path / "m.onnx")).ok()
    assert outcome.rows[0]["items_per_call"] == 1
    assert "batch size is 1" in outcome.stderr


def test_external_data(run, tmp_path):
    plain = models.dense(tmp_path / "plain.onnx")
    split = models.dense(
        tmp_path / "split.onnx", save_as_external_data=True, location="weights.bin"
    )
    assert run(plain, split).agrees()
    (tmp_path / "weights.bin").unlink()
    assert run(split).refused("external data", "weights.bin")


ARRAY = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("saved", "version"),
    [
        (ARRAY, (1, 0)),
        (ARRAY, (3, 0)),
        (np.asfortranarray(ARRAY), (2, 0)),
        (ARRAY.astype(">f8"), (1, 0)),
        (ARRAY.astype(np.uint8), (1, 0)),
    ],
)
def test_npy_input_arrives_as_saved(run, tmp_path, saved, version):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, saved, version)
    echo = models.identity(tmp_path / "echo.onnx", "x", ["n", 3, 4])
    expected = models.constant(tmp_path / "expected.onnx", "x", ARRAY)
    (comparison,) = run(expected, echo, "--input", "x=x.npy").ok().case["comparisons"]
    # The two are equal on the file itself, and part only once its values are changed.
    assert comparison["not_compared"][0].startswith("on a changed copy")


@pytest.mark.parametrize("saved", [np.zeros((0, 4), ">f8"), np.zeros((2, 0), "f", order="F")])
def test_an_empty_array_is_an_input_but_proves_nothing(run, tmp_path, saved):
    np.save(tmp_path / "x.npy", saved)
    model = models.identity(tmp_path / "m.onnx", "x", ["n", "m"])
    outcome = run(model, model, "--input", "x=x.npy").ok()
    assert outcome.rows[0]["inputs"][0]["shape"] == list(saved.shape)
    assert "outputs" not in outcome.case["comparisons"][0]
    assert "outputs-not-compared" in outcome.codes


def test_data_that_the_type_cannot_hold(run, tmp_path):
    np.save(tmp_path / "x.npy", np.array([1, 300]))
    model = models.identity(tmp_path / "m.onnx", "x", [2], TensorProto.UINT8)
    assert run(model, "--input", "x=x.npy").refused("uint8", "value 300 in x.npy")


def test_an_optional_input(run, tmp_path):
    kind = helper.make_optional_type_proto(helper.make_tensor_type_proto(TensorProto.INT32, [3]))
    model = models.save(
        tmp_path / "m.onnx",
        [models.node("OptionalGetElement", ["extra"], ["y"])],
        [helper.make_value_info("extra", kind)],
        [models.value("y", [3], TensorProto.INT32)],
    )
    assert run(model).refused("optional input 'extra'", "--shape extra=")
    assert run(model, "--shape", "extra=3").ok().rows[0]["inputs"][0]["dtype"] == "int32"


def test_an_input_type_that_we_lack(run, tmp_path):
    model = models.identity(tmp_path / "m.onnx", "text", [1], TensorProto.STRING)
    assert run(model).refused("'text' is a tensor of strings", "Export the model")


def test_unknown_session_keys(run, tmp_path):
    model = models.dense(tmp_path / "m.onnx")
    assert run(model, "--vary", "session.intra_op.alow_spinning=0,1").refused(
        "did you mean 'session.intra_op.allow_spinning'"
    )
    assert "unknown-key" in run(model, "--set", "session.zzzz=1").ok().codes
    assert "unknown-key" not in run(model, "--set", "session.mlas.use_lut_gemm=0").ok().codes


def saved_bytes(save, array):
    buffer = io.BytesIO()
    save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (saved_bytes(np.save, ARRAY)[:-5], "cut short"),
        (saved_bytes(np.savez, ARRAY), "archive"),
        (saved_bytes(np.save, np.array(["a"])), "numbers or bools"),
        (b"1,2,3", "not a .npy"),
    ],
    ids=["short", "npz", "strings", "csv"],
)
def test_bad_npy(run, tmp_path, content, words):
    (tmp_path / "x.npy").write_bytes(content)
    assert run(models.dense(tmp_path / "m.onnx"), "--input", "x=x.npy").refused(words)


def test_keys_reach_the_session(run, tmp_path):
    nodes = [models.node("Identity", ["x"], ["h"]), models.node("Relu", ["h"], ["y"])]
    model = models.save(
        tmp_path / "m.onnx", nodes, [models.value("x", [4])], [models.value("y", [4])]
    )
    outcome = run(
        model,
        "--vary",
        "optimization=off,all",
        "--set",
        "threads=1,session.intra_op.allow_spinning=0",
    )
    assert [row["name"] for row in outcome.ok().rows] == ["optimization=off", "optimization=all"]
    assert ["Identity" in row["placement"]["CPUExecutionProvider"] for row in outcome.rows] == [
        True,
        False,
    ]


def test_runs_without_python(run, tmp_path, infermeter):
    import onnxruntime

    (library,) = (tmp_path / onnxruntime.__path__[0] / "capi").glob("libonnxruntime.so.*")
    broken = {"PYTHONHOME": str(tmp_path / "nowhere")}
    assert "missing" in infermeter("doctor", env=broken, save=False).ok().stdout
    outcome = run(models.dense(tmp_path / "m.onnx"), "--set", f"library={library}", env=broken)
    assert outcome.ok().result["environment"]["runtimes"] == {
        "onnxruntime": onnxruntime.__version__
    }


def test_a_batch_that_one_model_cannot_take_costs_one_row(run, tmp_path):
    outcome = run(
        models.dense(tmp_path / "a.onnx"),
        models.dense(tmp_path / "b.onnx", batch=1),
        "--batch",
        "1,2",
    )
    assert outcome.status == 1
    statuses = [row["status"] for case in outcome.result["cases"] for row in case["contenders"]]
    assert statuses == ["ok", "ok", "ok", "failed"]


def test_without_interleaving_the_comparison_is_unpaired(run, tmp_path):
    model = models.dense(tmp_path / "m.onnx")
    outcome = run(model, model, "--no-interleave")
    assert outcome.agrees()
    assert not outcome.case["comparisons"][0]["paired"]


def test_long_and_wide_names_fit_a_hundred_columns(run, tmp_path):
    names = ["a-very-long-name-" * 6 + ".onnx", "模型\x1b[31m.onnx"]
    outcome = run(*(models.dense(tmp_path / name) for name in names)).ok()
    assert max(map(len, outcome.stdout.splitlines())) <= 100
    assert "\x1b" not in outcome.stdout + outcome.stderr
    assert [row["name"] for row in outcome.rows] == names
