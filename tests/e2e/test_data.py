"""`--data` with ONNX models, which need no PyTorch."""

import os

import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
from conftest import read_result
from onnx_models import node, value
from PIL import Image

import infermeter as api
from infermeter._adapters.bridge import InputError
from infermeter._adapters.data.data_labels import Classes, from_column, from_folders

ONCE = ("--repeats", 1)
PREPARE = """
import numpy as np

def numbers(text):
    return np.array(text.split(), "float32")

def colour(image):
    return {"x": np.asarray(image, "float32")[0, 0]}
"""


@pytest.fixture
def pair(tmp_path):
    """Two models of three numbers, which differ only where one is over 200."""
    (tmp_path / "prepare.py").write_text(PREPARE)
    onnx_models.identity(tmp_path / "a.onnx", "x", ["batch", 3])
    ends = [value("x", ["batch", 3])], [value("y", ["batch", 3])]
    clip = [node("Min", ["x", "most"], ["y"])]
    onnx_models.save(tmp_path / "b.onnx", clip, *ends, {"most": np.array(200, "float32")})
    return "a.onnx", "b.onnx", *ONCE


def outputs_of(outcome):
    assert outcome.case["comparisons"], outcome.stdout + outcome.stderr
    return outcome.case["comparisons"][0]["outputs"]


def test_every_line_is_checked_and_the_wrong_one_is_named(run, pair, tmp_path):
    lines = ["label;text", *["2;1 2 3"] * 5, "", "0;1 2 300", "2;4 5 6"]
    (tmp_path / "d.csv").write_text("\r\n".join(lines), "utf-16")
    (tmp_path / "scratch").mkdir()
    data = ("--data", "d.csv", "--preprocess", "prepare.py:numbers", "--truth-column", "label")
    outcome = run(*pair, *data, "--batch", 2, env={"TMPDIR": str(tmp_path / "scratch")})
    outputs = outputs_of(outcome)
    assert (outputs["rows_agreeing"], outputs["rows"]) == (6, 7)
    assert outputs["worst_rows"][0]["name"] == "d.csv line 8"
    assert outputs["accuracy"]["baseline"] == pytest.approx(6 / 7)
    assert not list((tmp_path / "scratch").glob("infermeter*"))


def test_images_of_any_mode_are_upright_rgb_and_their_folders_are_classes(run, pair, tmp_path):
    for name in ("blue", "green", "red", ".hidden"):
        (tmp_path / "photos" / name).mkdir(parents=True)
    turned = Image.new("RGB", (2, 1), (255, 0, 0))
    turned.putpixel((1, 0), (9, 0, 0))
    exif = Image.Exif()
    exif[0x0112] = 3  # It is stored upside down, so its dark pixel comes first.
    turned.save(tmp_path / "photos/blue/turned.png", exif=exif)
    Image.new("I;16", (4, 4), 100 * 257).save(tmp_path / "photos/blue/deep.png")
    Image.new("RGBA", (4, 4), (0, 99, 0, 9)).save(tmp_path / os.fsdecode(b"photos/green/\xe9.PNG"))
    Image.new("RGB", (4, 4), (0, 0, 255)).save(tmp_path / "photos/red/bright.bmp")
    (tmp_path / "photos/more").mkdir()
    (tmp_path / "photos/green").rename(tmp_path / "photos/more/green")
    (tmp_path / "photos/notes.txt").write_text("no image")
    (tmp_path / "photos/.hidden/a.png").write_text("no image")
    data = ("--data", "photos", "--preprocess", "prepare.py:colour")
    outcome = run(*pair, *data)
    outputs = outputs_of(outcome)
    assert outcome.rows[0]["inputs"][0]["shape"] == [1, 3]
    assert (outputs["rows_agreeing"], outputs["rows"]) == (3, 4)
    assert outputs["accuracy"]["baseline"] == 0.75  # The grey image is of no colour.
    assert outputs["worst_rows"][0]["name"] == "photos/red/bright.bmp"
    assert "sorted order" in outcome.stderr
    assert "notes.txt" in outcome.stderr
    (tmp_path / "photos/blue").rename(tmp_path / "photos/.blue")
    two_of_three = run(*pair, *data, *ONCE).case["comparisons"][0]["outputs"]
    assert (two_of_three["rows"], two_of_three.get("accuracy")) == (2, None)
    (tmp_path / "photos/red/cut.jpg").write_bytes(b"\xff\xd8\xff")
    assert run(*pair, *data).refused("photos/red/cut.jpg", "not a readable image")


def test_an_npz_file_feeds_the_only_input_from_the_python_api(pair, tmp_path):
    rows = np.asfortranarray(np.float64([[1, 2, 3], [300, 2, 1], [1, 3, 2]]))
    np.savez_compressed(tmp_path / "d.npz", features=rows, gold=[2, 0, 0])
    models = (tmp_path / "a.onnx", tmp_path / "b.onnx")
    quick = {"device": "cpu", "iterations": 10, "warmup": 1, "repeats": 1, "check": False}
    data = {"data": tmp_path / "d.npz", "data_column": ["features"], "truth_column": "gold"}
    outputs = api.run(*models, **data, **quick).data["cases"][0]["comparisons"][0]["outputs"]
    assert (outputs["rows_agreeing"], outputs["rows"]) == (2, 3)
    assert outputs["accuracy"]["baseline"] == pytest.approx(2 / 3)
    assert outputs["worst_rows"][0]["name"].endswith("d.npz row 1")


def test_bad_data_is_refused_by_file_and_row(run, pair, tmp_path):
    def text(content, *flags):
        (tmp_path / "d.txt").write_text(content)
        return run(*pair, "--data", "d.txt", *flags)

    def arrays(**content):
        np.savez(tmp_path / "d.npz", **content)
        return run(*pair, "--data", "d.npz")

    own = ("--preprocess", "prepare.py:numbers")
    assert text("1 2 3\n\n1 2\n", *own).refused("d.txt line 3 becomes 2:", "line 1 became 3:")
    assert text("1 2 3\nx\n", *own).refused("d.txt line 2", "ValueError", "prepare.py, line 5")
    assert text("1 2 3", *own, "--shape", "x=1x4").refused("--shape", "d.txt")
    assert text("1 2 3").refused("tokenizer", "--preprocess")
    assert text("1 2 3", "--preprocess", "prepare.py").refused("file.py:NAME")
    assert run(*pair, *own).refused("--preprocess needs --data")
    assert arrays(x=np.ones((4, 3)), y=np.ones(5)).refused("x is 4x3, y is 5")
    assert arrays(**{f"a{i}": np.ones(1) for i in range(1001)}).refused("more than 1000 arrays")
    assert text("1", "--truth-column", "y", "--agree", "cosine").refused("cosine reads none")
    assert arrays(x=np.array([{}])).refused("d.npz", "'x'", "Python objects")
    (tmp_path / "d.npz").write_bytes((tmp_path / "d.npz").read_bytes()[:-30])
    assert run(*pair, "--data", "d.npz").refused("d.npz", "not a whole")


def test_labels_are_matched_by_name_or_number_and_never_by_a_silent_guess():
    def column(labels, *names):
        classes = Classes(len(names), [(name, i) for i, name in enumerate(names)])
        return from_column(labels, classes, lambda row: f"row {row}")

    assert column(["1.0", "0", "1.000e+00"], "no", "yes") == [1, 0, 1]
    assert column(["1", "2"], "1", "2", "3") == [0, 1]
    assert column(["Tinca_tinca", "cat"], "cat", "tench, Tinca tinca") == [1, 0]
    for labels in (["0", "3"], ["0", "-1"], ["0", "0.5"], ["a", "crane"]):
        with pytest.raises(InputError, match="row 1"):
            column(labels, "a", "crane, bird", "crane, machine")
    assert from_folders(["10", "2"], Classes()) == ([10, 2], None)
    assert from_folders(["b", "a"], Classes(0)) == ([], None)
    for classes in (Classes(1000), Classes(2, [("b", 0), ("c", 1)])):
        labels, note = from_folders(["b", "a"], classes)
        assert labels == []
        assert "'a'" in note


def test_a_suite_finds_data_beside_itself_and_does_not_resume_on_other_data(
    infermeter, pair, tmp_path
):
    (tmp_path / "suites").mkdir()
    (tmp_path / "suites/d.txt").write_text("1 2 3")
    (tmp_path / "suites/s.toml").write_text(
        '[[run]]\ntarget = "../a.onnx"\ndata = "d.txt"\npreprocess = "../prepare.py:numbers"\n'
        'device = "cpu"\niterations = 10\nwarmup = 1\nrepeats = 1\n'
    )

    def resume():
        infermeter("suite", "suites/s.toml", "-o", "r.json", "--resume", save=False).ok()
        return read_result(tmp_path / "r.json")["cases"][0]

    first = resume()
    assert resume() == first
    (tmp_path / "suites/d.txt").write_text("1 2 4")
    assert resume()["plan_digest"] != first["plan_digest"]


def test_int8_is_calibrated_on_rows_that_are_not_checked(run, tmp_path):
    model = onnx_models.dense(tmp_path / "m.onnx")
    rows = np.random.default_rng(0).standard_normal((100, 32), np.float32)
    rows[50:] *= 3  # Calibrating on the first rows alone would clip these.
    np.save(tmp_path / "x.npy", rows)
    flags = ("--vary", "dtype=fp32,int8", "--input", "x=x.npy", "--batch", 5, *ONCE)
    static = run(model, *flags)
    assert "25 of the 100 rows" in static.stderr
    assert outputs_of(static)["rows"] == 75
    assert outputs_of(static)["rel_l2"] < 0.1
    dynamic = run(model, *flags, "--set", "quantize=dynamic")
    assert outputs_of(dynamic)["rows"] == 100
    assert dynamic.rows[1]["precision"] == "int8"
    assert run(model, "--set", "quantize=static").refused("dtype=int8")


def test_int8_leaves_masks_and_the_joining_of_answers_alone(run, tmp_path):
    """The mask's -10000, or boxes near 600, would take all of the 256 levels."""
    random = np.random.default_rng(0)
    weights = {name: random.standard_normal((8, 8), np.float32) / 3 for name in "qv"}
    weights |= {"mask": np.float32([0] * 7 + [-1e4]), "size": np.array(600, "float32")}
    weights["bias"] = np.ones(8, "float32")
    head = [
        node("Sigmoid", ["h"], ["scores"]),
        node("Mul", ["scores", "size"], ["boxes"]),
        node("Concat", ["boxes", "scores"], ["y"], axis=1),
    ]
    attention = [
        node("MatMul", ["x", "q"], ["raw"]),
        node("Add", ["raw", "mask"], ["masked"]),
        node("Softmax", ["masked"], ["weights"]),
        node("MatMul", ["weights", "v"], ["unbiased"]),
        node("Add", ["unbiased", "bias"], ["h"]),
    ]
    ends = [value("x", [64, 8])], [value("y", [64, 16])]
    for name, body in (("attention", attention), ("plain", [node("MatMul", ["x", "q"], ["h"])])):
        onnx_models.save(tmp_path / "m.onnx", body + head, *ends, weights)
        run("m.onnx@dtype=int8,quantize=static", "--keep", name, *ONCE).ok()
        (file,) = (tmp_path / name).iterdir()
        graph = onnx.load(file).graph
        rounded = {one.input[0] for one in graph.node if one.op_type == "QuantizeLinear"}
        assert rounded == ({"x", "weights"} if name == "attention" else {"x"})
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(tmp_path / "as-run.onnx")
        onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        as_run = {one.op_type for one in onnx.load(tmp_path / "as-run.onnx").graph.node}
        assert not as_run & {"MatMul", "Gemm", "DequantizeLinear"}
