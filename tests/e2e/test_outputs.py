"""What "agree" is said of."""

import asyncio
import collections
import concurrent.futures
import decimal
import enum
import io

import numpy as np
import onnx
import onnx_models as models
import pytest
from onnx import TensorProto, helper

import infermeter

X = np.ones(2)
Animal = enum.Enum("Animal", "cat dog")
Pair = collections.namedtuple("Pair", "x n")


def race(first, second, **options):
    contenders = {"a": lambda: first, "b": lambda: second}
    return infermeter.race(contenders, iterations=10, warmup=1, **options)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("cat", X), ("dog", X)),
        (b"ab", b"ac"),
        (["ab", "c"], ["a", "bc"]),
        (np.array(["ab", "c"]), np.array(["a", "bc"])),
        ({"cat": 0.5}, {"dog": 0.5}),
        ({"cat", "dog"}, {"cat", "cow"}),
        ([[1, 2], [3]], [[1], [2, 3]]),
        ((X, None), (None, X)),
        ((X, "cat"), (X,)),
        ([1], []),
        ("1", 1),
        (Animal.cat, Animal.dog),
        (1_000_000, 1_000_001),
        (2**70, 2**70 + 1),
        (1j, 2j),
        (np.array([1, np.nan]), np.array([np.nan, 1])),
    ],
)
def test_a_value_agrees_with_itself_and_not_with_another(one, other):
    assert race(one, one).comparisons[0].outputs_agree is True
    assert race(one, other).comparisons[0].outputs_agree is False


def test_containers_of_different_kinds_are_compared_in_order():
    for other in ([X, 3], {"x": X, "n": 3.0}, Pair(X, np.int32(3))):
        assert race((X, 3), other).comparisons[0].outputs_agree is True


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ([], "'output' is empty"),
        ({"boxes": np.zeros((0, 4)), "n": 0}, "'boxes' is empty"),
        (X * np.nan, "'output' is all NaN on both sides"),
        ((X, decimal.Decimal(1)), "'1' is a Decimal"),
        (np.array([object()]), "'output' is an array of object"),
        (io.StringIO("a"), "'output' is a StringIO"),
    ],
)
def test_what_race_cannot_compare_is_named(value, words):
    result = race(value, value)
    assert result.comparisons[0].outputs_agree is None
    assert result.cases[0]["comparisons"][0]["not_compared"] == [words]
    notes = {warning["code"]: warning["message"] for warning in result.cases[0]["warnings"]}
    assert words in notes["outputs-not-compared"]
    with pytest.raises(infermeter.GateError):
        race(value, value, require_agreement=True)


async def coroutine():
    await asyncio.sleep(0)


async def stream():
    yield 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (coroutine, "asyncio.run"),
        (lambda: (X, coroutine()), "asyncio.run"),
        (stream, "asyncio.run"),
        (lambda: (x for x in X), "list"),
        (lambda: map(abs, X), "list"),
        (concurrent.futures.Future, "result"),
    ],
)
def test_race_refuses_work_that_a_call_leaves_undone(function, cure):
    with pytest.raises(infermeter.InputError, match=f"'lazy' returns .* not be timed.*{cure}"):
        infermeter.race({"eager": int, "lazy": function})


def classifier(path, label="cat", key="cat", gain=1.0):
    """Returns strings, a sequence of maps and a sequence of tensors."""
    nodes = [
        models.node("Identity", ["stored"], ["label"]),
        models.node(
            "ZipMap", ["x"], ["scores"], domain="ai.onnx.ml", classlabels_strings=[key, "z"]
        ),
        models.node("Mul", ["x", "gain"], ["scaled"]),
        models.node("SequenceConstruct", ["x", "scaled"], ["parts"]),
    ]
    scores = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    outputs = [
        models.value("label", [2], TensorProto.STRING),
        helper.make_value_info("scores", helper.make_sequence_type_proto(scores)),
        helper.make_tensor_sequence_value_info("parts", TensorProto.FLOAT, None),
    ]
    weights = {"stored": np.array(["", label], object), "gain": np.array(gain, np.float32)}
    model = onnx.load(models.save(path, nodes, [models.value("x", [1, 2])], outputs, weights))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    onnx.save(model, path)
    return path


def test_onnx_strings_maps_and_sequences_are_compared(run, tmp_path):
    changes = [{}, {}, {"label": "dog"}, {"key": "dog"}, {"gain": 2}]
    outcome = run(*(classifier(tmp_path / f"{i}.onnx", **one) for i, one in enumerate(changes)))
    same, label, key, gain = (c["outputs"] for c in outcome.ok().case["comparisons"])
    assert same["agree"]
    assert "'label'" in label["reason"]
    assert "'scores.0.keys'" in key["reason"]
    assert "'parts.1'" in gain["reason"]


def test_nans_that_both_sides_give(run, tmp_path):
    ends = [models.value("x", [2])], [models.value("y", [2])]
    model = models.save(tmp_path / "m.onnx", [models.node("Sqrt", ["x"], ["y"])], *ends)
    np.save(tmp_path / "some.npy", np.float32([-1, 4]))
    outcome = run(model, model, "--input", "some.npy", "--require-agreement")
    assert outcome.agrees()
    assert "outputs-nan" in outcome.codes

    np.save(tmp_path / "all.npy", np.float32([-1, -4]))
    outcome = run(model, model, "--input", "all.npy", "--require-agreement")
    assert outcome.status == 3
    assert "'y' is all NaN on both sides" in outcome.case["comparisons"][0]["not_compared"]
    assert "DIFFER" not in outcome.stdout


def test_pytorch_results_of_every_kind(run, tmp_path):
    (tmp_path / "m.py").write_text(
        "def cat(x):\n    return {'label': 'cat', 'y': x}\n"
        "def dog(x):\n    return {'label': 'dog', 'y': x}\n"
        "def opaque(x):\n    return {'label': object(), 'y': x}\n"
        "def lazy(x):\n    yield x\n"
        "def masked(x, mask=None):\n    return x * mask\n"
    )
    names = ["cat", "dog", "opaque", "lazy", "masked"]
    outcome = run(*(f"m.py:{name}" for name in names), "--shape", "2")
    dog, opaque = outcome.case["comparisons"]
    assert "'label' is not equal" in dog["outputs"]["reason"]
    assert "outputs" not in opaque
    assert opaque["not_compared"] == ["'label' is an object"]
    assert "returns a generator" in outcome.rows[3]["error"]
    assert "optional input mask; if it needs that, add --shape mask=" in outcome.rows[4]["error"]
