"""Most of these call the adapters in this process, since a worker takes seconds to import them."""

import json

import numpy as np
import pytest
from conftest import ROOT

from infermeter._adapters.bridge import InputError


@pytest.fixture(scope="module")
def tiny():
    import tiny_transformers

    return tiny_transformers


def load(folder, **settings):
    import torch

    from infermeter._adapters import torch_backend

    spec = {"target": f"hf:{folder}", "settings": settings, "seed": 0, "timing": "compute"}
    adapter = torch_backend.Adapter(spec)
    with torch.no_grad():  # Loading turns gradients off, and this turns them back on.
        return adapter, [spec for spec in adapter.load()["inputs"] if spec["required"]]


def prepare(folder, target, examples, **request):
    """Returns the report on `examples`, and the arrays of each case."""
    from infermeter._adapters.data import data_rows

    usual = {"kind": "text", "path": "d", "columns": [], "truth_column": "", "preprocess": ""}
    usual |= {"rows": len(examples), "cases": [{"shapes": []}]}
    (folder / "request.json").write_text(json.dumps(usual | request))
    rows = ({"name": f"line {i}", "values": v, "truth": t} for i, (v, t) in enumerate(examples, 1))
    (folder / "examples.jsonl").write_text("\n".join(map(json.dumps, rows)))
    adapter = data_rows.Adapter({"target": str(target), "settings": {}})
    while "reached" in (report := json.loads(adapter.prepare({"output": str(folder)}))):
        pass
    arrays = [{f.get("name"): np.load(f["file"]) for f in files} for files in report["files"]]
    return report, arrays


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs"),
    [
        (
            "classifier",
            {"input_ids": [12], "attention_mask": [12], "token_type_ids": [12]},
            {"logits": [2]},
        ),
        ("decoder", {"input_ids": [8], "attention_mask": [8]}, {"logits": [8, 50]}),
        ("vision", {"pixel_values": [3, 16, 16]}, {"logits": [2]}),
        ("whisper", {"input_features": [4, 20]}, {"last_hidden_state": [10, 8]}),
        ("wav2vec2", {"input_values": [16000]}, {"logits": [40, 32]}),
    ],
)
def test_each_kind_of_model_runs_at_the_shapes_that_it_declares(
    tiny, tmp_path, kind, inputs, outputs
):
    import torch

    adapter, specs = load(getattr(tiny, kind)(tmp_path))
    assert {s["name"]: [axis["size"] for axis in s["axes"][1:]] for s in specs} == inputs
    tensors = {
        s["name"]: torch.full(
            (2, *inputs[s["name"]]), s["index_bound"] - 1 if "dtype" in s else 0.5
        )
        for s in specs
    }
    result = adapter._function(**tensors)
    assert {name: list(value.shape[1:]) for name, value in result.items()} == outputs


def test_a_sentence_encoder_gives_the_normalised_mean_of_the_tokens_that_are_not_padding(
    tiny, tmp_path
):
    import torch
    import transformers

    adapter, _ = load(tiny.sentence_encoder(tmp_path))
    ids = torch.tensor([[2, 5, 3, 0, 0]])
    mean = transformers.AutoModel.from_pretrained(tmp_path)(ids[:, :3])[0].mean(1)
    result = adapter._function(ids, (ids > 0).long())
    torch.testing.assert_close(result, {"sentence_embedding": mean / mean.norm()})


def test_a_repositorys_own_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    for settings in ({}, {"init.trust_remote_code": "true"}):
        with pytest.raises(InputError, match="never run"):
            load(tmp_path, **settings)
    assert not (tmp_path / "ran").exists()


def test_text_is_padded_to_its_longest_row_or_cut_to_each_cases_length(tiny, tmp_path):
    model = tiny.classifier(tmp_path / "m")
    examples = [(["good", "bad"], "positive"), (["very good film", "not bad"], "NEGATIVE")]
    cases = [{"shapes": []}, {"shapes": [{"name": "input_ids", "position": 0, "shape": [4, 6]}]}]
    report, (whole, cut) = prepare(tmp_path, model, examples, cases=cases, truth_column="label")
    assert whole["input_ids"].tolist() == [[2, 5, 3, 6, 3, 0, 0, 0], [2, 8, 5, 7, 3, 9, 6, 3]]
    assert whole["attention_mask"][0].tolist() == [1, 1, 1, 1, 1, 0, 0, 0]
    assert whole["token_type_ids"][1].tolist() == [0, 0, 0, 0, 0, 1, 1, 1]
    assert cut["input_ids"].shape == (2, 6)
    assert report["labels"] == [1, 0]
    (warning,) = report["cuts"]
    assert warning.startswith("1 of 2 rows was cut to 6 tokens")
    assert "line 2" in warning
    with pytest.raises(InputError, match=r"line 2: the label 'neutral'.*NEGATIVE, POSITIVE"):
        prepare(tmp_path, model, [examples[0], (["a"], "neutral")], truth_column="label")
    with pytest.raises(InputError, match="has no tokenizer"):
        prepare(tmp_path, tiny.vision(tmp_path / "v"), examples)


def test_images_take_the_models_own_transform_and_classes(tiny, tmp_path):
    from PIL import Image

    Image.new("RGB", (40, 30), (255, 0, 0)).save(tmp_path / "red.png")
    examples = [([bytes(tmp_path / "red.png").hex()], name) for name in ("cat", "dog")]
    report, (arrays,) = prepare(tmp_path, tiny.vision(tmp_path / "m"), examples, kind="images")
    assert arrays["pixel_values"].shape == (2, 3, 16, 16)
    np.testing.assert_allclose(arrays["pixel_values"][0, :, 0, 0], [1, -1, -1], atol=1e-6)
    assert report["labels"] == [1, 0]


@pytest.mark.slow
def test_a_folder_goes_to_int8_on_its_own_text(run, tiny, tmp_path):
    tiny.classifier(tmp_path / "model")
    words = np.random.default_rng(0).choice(tiny.WORDS[5:], (80, 11))
    rows = [f"{' '.join(row[: 1 + i % 11])},{i % 2}" for i, row in enumerate(words)]
    (tmp_path / "d.csv").write_text("\n".join(["text,label", *rows]))
    keys = ("", ",dtype=int8", ",dtype=int8,quantize=static")
    converted = [f"model@backend=onnxruntime{more}" for more in keys]
    data = ("--data", "d.csv", "--truth-column", "label", "--agree", "labels")
    outcome = run("model/", *converted, *data, "--batch", 4, "--repeats", 1).ok()
    assert outcome.rows[0]["inputs"][0]["shape"] == [4, 12]
    assert "rows-cut" in outcome.codes
    tools = [row["conversions"][-1]["tool"].split(", ")[-1] for row in outcome.rows[2:]]
    assert tools == ["dynamic quantiser", "static quantiser"]
    exported, *quantised = (one["outputs"] for one in outcome.case["comparisons"])
    assert exported["rows_agreeing"] == exported["rows"] == exported["accuracy"]["rows"] == 60
    assert exported["rel_l2"] < 1e-4
    assert all(one["rows_agreeing"] >= 54 for one in quantised)


@pytest.mark.slow
def test_distilbert_keeps_its_labels_in_int8(run):
    model = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    data = ("--data", ROOT / "examples/reviews.csv", "--truth-column", "label", "--agree", "labels")
    outcome = run(model, f"{model}@backend=onnxruntime,dtype=int8", *data, "--repeats", 1).ok()
    outputs = outcome.case["comparisons"][0]["outputs"]
    assert outputs["rows"] == 500
    assert outputs["rows_agreeing"] >= 480
    assert outputs["accuracy"]["baseline"] > 0.7
