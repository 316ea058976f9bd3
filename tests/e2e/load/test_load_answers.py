"""`load` says whether a server still gives the baseline's answers."""

import base64
import io
import json
import random

import numpy as np
import pytest
from counting_server import CountingServer
from PIL import Image
from real_servers import nginx


@pytest.fixture
def counting():
    with CountingServer() as running:
        yield running


@pytest.fixture
def ask(infermeter, counting, tmp_path):
    """Asks twenty sums of two sides, which `reply(side, number)` answers."""
    rows = (f"{number},{2 * number}\n" for number in range(1, 21))
    (tmp_path / "sums.csv").write_text("prompt,double\n" + "".join(rows))

    def invoke(reply, *flags):
        def answer(body, tokens):
            found = reply(body["side"], tokens[-1])
            return {"message": {"content": found}} if isinstance(found, str) else found

        counting.answer = answer
        sides = ("--api", "chat", "--vary", "side=a,b", "--max-tokens", 2)
        return infermeter("load", counting.url, *sides, "--prompt-file", "sums.csv", *flags)

    return invoke


def outputs(outcome):
    return outcome.case["comparisons"][0]["outputs"]


@pytest.mark.parametrize("rule", [(), ("--agree", "tokens")])
def test_equal_texts_agree_and_are_asked_for_at_temperature_zero(ask, counting, rule):
    outcome = ask(lambda side, number: number, "--require-agreement", *rule)
    assert outcome.agrees()
    assert outputs(outcome)["rule"] == "tokens"
    assert (outputs(outcome)["rows"], outcome.rows[1]["requests"]["ok"]) == (20, 20)
    untimed = [one.body for one in counting.received if not one.body.get("stream")]
    assert len(untimed) >= 60
    assert {body["temperature"] for body in untimed} == {0}


def test_nonsense_fails_the_gate_and_the_worst_pairs_stay_text(ask, tmp_path):
    def reply(side, number):
        return "</script><b>\x1b[2J" if side == "b" and number != "1" else "fine"

    outcome = ask(reply, "--require-agreement", "-o", "page.html")
    assert (outcome.status, outputs(outcome)["rows_agreeing"]) == (3, 1)
    assert "DIFFER" in outcome.stdout
    pairs = [row for row in outputs(outcome)["worst_rows"] if "baseline" in row]
    assert [row["baseline"] for row in pairs] == [{"text": "fine"}] * 5
    assert "</script><b>" not in (tmp_path / "page.html").read_text()
    private = ask(reply, "--check-answers", "--no-replies").ok()
    assert "<b>" not in json.dumps(private.result) + private.stdout


@pytest.mark.parametrize(("gap", "agree"), [(0.1, True), (4, False)])
def test_logprobs_tell_a_near_tie_from_a_wrong_token(ask, gap, agree):
    def reply(side, number):
        likely = [{"token": one, "logprob": -1 - gap * (one != side)} for one in "ab"]
        token = {"token": side, "logprob": -1, "top_logprobs": likely}
        return {"message": {"content": side}, "logprobs": {"content": [token]}}

    assert ask(reply, "--check-answers").agrees() == agree


def test_a_random_baseline_gets_no_verdict_and_passes_no_gate(ask):
    dice = random.Random(0)
    outcome = ask(lambda side, number: str(dice.random()), "--require-agreement")
    assert outcome.status != 0
    assert "DIFFER" not in outcome.stdout
    assert "agrees with itself no more often" in json.dumps(outcome.case["warnings"])


def test_true_answers_score_each_side(ask, tmp_path):
    def reply(side, number):
        return (
            f"It is {2 * int(number) + (side == 'b' and int(number) > 10)}."
            if number.isdigit()
            else "?"
        )

    accuracy = outputs(ask(reply, "--truth-column", "double"))["accuracy"]
    assert (accuracy["baseline"], accuracy["contender"]) == (1, 0.5)
    assert accuracy["ci95"][0] < -0.5 < accuracy["ci95"][1] < 0
    (tmp_path / "rule.py").write_text(
        "def near(reply, truth):\n    return abs(float(reply[6:]) - int(truth)) <= 1\n"
    )
    ruled = ask(reply, "--truth-column", "double", "--truth-rule", "rule.py:near")
    assert outputs(ruled)["accuracy"]["contender"] == 1


def test_a_suite_s_own_gate_does_not_reach_a_load_entry(infermeter, counting, tmp_path):
    entry = f'[[load]]\nurl = "{counting.url}"\napi = "chat"\nprompt = "x"\n'
    entry += 'requests = 4\nvary = ["side=a,b"]\n'
    counting.answer = lambda body, tokens: {"message": {"content": body["side"]}}
    (tmp_path / "suite.toml").write_text("[defaults]\nrequire_agreement = true\n" + entry)
    infermeter("suite", "suite.toml").ok()
    (tmp_path / "suite.toml").write_text(entry + "require_agreement = true\n")
    assert infermeter("suite", "suite.toml").status == 3


def test_embeddings_are_compared_by_cosine(infermeter, counting):
    counting.embed = lambda text, body: {"a": [3, 4], "long": [6, 8], "turned": [4, -3]}[
        body["side"]
    ]
    flags = ("--api", "embeddings", "--input-tokens", 8, "--batch", 2, "--requests", 4)
    outcome = infermeter(
        "load", counting.url, *flags, "--vary", "side=a,long,turned", "--check-answers"
    )
    found = [one["outputs"] for one in outcome.ok().case["comparisons"]]
    assert [(one["rule"], one["rows_agreeing"]) for one in found] == [("cosine", 8), ("cosine", 0)]
    for_text = ("--vary", "side=a,long", "--check-answers", "--agree", "tokens")
    assert infermeter("load", counting.url, *flags, *for_text).refused("is for text")


@pytest.mark.parametrize("extensions", [[], ["binary_tensor_data"]])
def test_tensors_are_compared_as_in_run(infermeter, counting, extensions):
    counting.extensions = extensions
    flags = (
        "--api",
        "kserve",
        "--requests",
        4,
        "--vary",
        "factor=2,2.000001,2.1",
        "--check-answers",
    )
    outcome = infermeter("load", counting.url, *flags).ok()
    assert [one["outputs"]["agree"] for one in outcome.case["comparisons"]] == [True, False]


def test_pictures_are_compared_by_psnr_and_the_worst_are_kept(infermeter, tmp_path):
    picture = np.random.default_rng(0).integers(0, 250, (300, 400, 3), np.uint8)
    for name, pixels in {"a": picture, "near": picture + 1, "other": picture[::-1]}.items():
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG")
        (tmp_path / name / "v1/images").mkdir(parents=True)
        reply = {"data": [{"b64_json": base64.b64encode(file.getvalue()).decode()}]}
        (tmp_path / name / "v1/images/generations").write_text(json.dumps(reply))
    with nginx(tmp_path, "location / { error_page 405 =200 $uri; }") as port:
        urls = [f"http://127.0.0.1:{port}/{name}/v1" for name in ("a", "near", "other")]
        flags = (
            "--api",
            "images",
            "--width",
            400,
            "--height",
            300,
            "--prompt",
            "x",
            "--model",
            "m",
        )
        outcome = infermeter("load", *urls, *flags, "--requests", 3, "--check-answers").ok()
    near, other = (one["outputs"] for one in outcome.case["comparisons"])
    assert (near["rule"], near["agree"], other["agree"]) == ("psnr", True, False)
    shown = base64.b64decode(other["worst_rows"][0]["contender"]["picture"])
    assert max(Image.open(io.BytesIO(shown)).size) <= 256
