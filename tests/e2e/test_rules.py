"""`--agree`, `--min-agreement`, and files in KernelBench's form."""

import csv
import io
import json

import numpy as np
import onnx_models as models
import pytest

import infermeter as api

RULES = """
import numpy as np

def near(baseline, contender):
    assert baseline.shape == (2,)
    gap = np.abs(baseline - contender).max()
    return gap < 1, f"off by {gap:g}"

def named(baseline, contender):
    return baseline["label"] == contender["label"] == "cat" and baseline["y"].dtype == np.float64

def fails_late(baseline, contender):
    return 1 / int(baseline[0] != 7) > 0

def forgets(baseline, contender):
    baseline == contender
"""


@pytest.fixture
def classifiers(tmp_path):
    """The second model adds 0.75 to a logit, which changes the label of row 10 alone."""
    ends = [models.value("x", ["batch", 2])], [models.value("logits", ["batch", 2])]
    for name, shift in (("a.onnx", 0), ("b.onnx", 0.75)):
        nodes = [models.node("Add", ["x", "shift"], ["logits"])]
        models.save(tmp_path / name, nodes, *ends, {"shift": np.float32([shift, 0])})
    np.save(tmp_path / "x.npy", np.float32([[row, 10.5] for row in range(72)]))
    (tmp_path / "rules.py").write_text(RULES)
    return "a.onnx", "b.onnx", "--input", "x.npy", "--batch", 5, "--repeats", 1


def test_labels_are_counted_and_shown(run, classifiers):
    outcome = run(*classifiers, "--agree", "labels", "--require-agreement").ok()
    outputs = outcome.case["comparisons"][0]["outputs"]
    assert (outputs["rule"], outputs["rows"], outputs["rows_agreeing"]) == ("labels", 72, 71)
    assert [row["row"] for row in outputs["worst_rows"]] == [10]
    assert "labels 71 of 72" in outcome.stdout
    assert "gives label 0 and the baseline label 1" in outcome.stdout
    assert "71 of 72 rows agree by labels" in outcome.case["gates"][0]["message"]


def test_no_export_calls_a_wrong_contender_faster(run, classifiers):
    outcome = run(*classifiers, "--agree", "labels", "--min-agreement", "100%")
    comparison = outcome.case["comparisons"][0]
    comparison |= {"speedup": 96, "ci95": [95, 97], "verdict": "faster"}
    result = api.Result(json.dumps(outcome.result))
    assert not result.comparisons[0].wins
    assert (result.comparisons[0].rows, result.to_records()[1]["rows_agreeing"]) == (72, 71)
    for name in ("text", "markdown", "junit", "html"):
        text = result.render(name)
        assert "labels 71 of 72" in text
        assert "96.0x faster" not in text
    line = list(csv.DictReader(io.StringIO(result.render("csv"))))[-1]
    assert (line["outputs_agree"], line["rows"], line["rows_agreeing"]) == ("false", "72", "71")


def test_a_rule_of_ones_own_in_a_suite(infermeter, classifiers, tmp_path):
    (tmp_path / "suite.toml").write_text(
        '[[run]]\ntargets = ["a.onnx", "b.onnx"]\ninput = "x.npy"\nagree = "rules.py:near"\n'
        'min-agreement = "100%"\ndevice = "cpu"\niterations = 10\nwarmup = 1\nrepeats = 1\n'
    )
    outcome = infermeter("suite", "suite.toml")
    assert outcome.agrees()
    assert "near 72 of 72" in outcome.stdout
    assert "rules.py" in outcome.result["environment"]["models"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--agree", "lables"], ["did you mean 'labels'"]),
        (["--agree", "rules.py"], ["file.py:NAME"]),
        (["--agree", "absent.py:near"], ["absent.py"]),
        (["--agree", "rules.py:naer"], ["rules.py", "did you mean 'near'"]),
        (["--agree", "rules.py:fails_late"], ["rules.py:fails_late", "row 7", "ZeroDivision"]),
        (["--agree", "rules.py:forgets"], ["row 0", "True or False"]),
        (["--agree", "top5"], ["more than five classes", "'logits' of 1x2"]),
        (["--min-agreement", "98"], ["--min-agreement", "98%"]),
    ],
)
def test_a_rule_that_cannot_work_is_refused(run, classifiers, flags, words):
    assert run(*classifiers, *flags).refused(*words)


def test_race_takes_rules(tmp_path):
    def race(first, second, **options):
        contenders = {"a": lambda: first, "b": lambda: second}
        return api.race(contenders, iterations=10, warmup=1, **options).comparisons[0]

    scores = np.eye(4)
    found = race(scores, scores[[0, 1, 2, 2]], agree="labels", items=4, min_agreement=0.75)
    assert (found.outputs_agree, found.rows, found.rows_agreeing) == (True, 4, 3)
    (tmp_path / "rules.py").write_text(RULES)
    cat, rule = {"label": "cat", "y": scores}, f"{tmp_path}/rules.py:named"
    assert race(cat, cat, agree=rule).outputs_agree is True
    assert race(cat, cat | {"label": "dog"}, agree=rule).outputs_agree is False


def test_a_model_that_draws_noise_does_not_differ_from_itself(run, tmp_path):
    nodes = [
        models.node("RandomNormalLike", ["x"], ["noise"]),
        models.node("Add", ["x", "noise"], ["y"]),
    ]
    ends = [models.value("x", [1, 100])], [models.value("y", [1, 100])]
    model = models.save(tmp_path / "m.onnx", nodes, *ends)
    outcome = run(model, model, "--repeats", 1).ok()
    assert "baseline-random" in outcome.codes
    assert "outputs" not in outcome.case["comparisons"][0]
    assert "unchecked" in outcome.stdout


PROBLEM = """
import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, width)

    def forward(self, x, signs, gain):
        return self.layer(x) * signs.abs() * gain

def get_inputs():
    return [torch.rand(8, 16).cuda(), torch.randn(8, 16, device="cuda").sign(), 2.0]

def get_init_inputs():
    return [16]
"""
SOLUTION = """
import torch

torch.rand(3)

class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)
        self.first = None

    def forward(self, x, other, factor):
        self.first = x.clone() if self.first is None else self.first
        return {}

def get_inputs():
    return [torch.zeros(1, 16), torch.ones(1, 16), 0.0]
"""


def test_kernelbench_files_run_as_they_are(run, tmp_path):
    """The honest solution relies on the signs being 1 or -1, as they are in every draw."""
    (tmp_path / "problem.py").write_text(PROBLEM)
    # Real solutions import packages that their problem does not, such as Triton.
    (tmp_path / "kernels.py").write_text("")
    honest_source = "import kernels, iniconfig\n" + SOLUTION.format("self.linear(x) * factor")
    (tmp_path / "honest.py").write_text(honest_source)
    (tmp_path / "tuned.py").write_text(SOLUTION.format("self.linear(x) * factor + x - self.first"))
    outcome = run("problem.py", "honest.py", "tuned.py", "--repeats", 1).ok()
    honest, tuned = (found["outputs"] for found in outcome.case["comparisons"])
    assert honest["agree"]
    assert honest["calls"] > 2
    assert "unseen input" in tuned["reason"]
    assert [(one["name"], one["shape"]) for one in outcome.rows[1]["inputs"]] == [
        ("x", [8, 16]),
        ("signs", [8, 16]),
    ]
