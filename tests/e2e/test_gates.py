import onnx_models
import pytest
from scripted_server import Server


@pytest.fixture
def model(tmp_path):
    return onnx_models.dense(tmp_path / "m.onnx")


@pytest.fixture
def load(infermeter):
    with Server() as server:
        yield lambda *flags: infermeter("load", server.url, "--prompt", "x", "--width", 8, *flags)


def outcomes(outcome):
    return [gate["outcome"] for gate in outcome.case["gates"]]


@pytest.mark.parametrize(("delays", "status"), [("0.002,0.05", 3), ("0.05,0.002", 0)])
def test_a_server_is_measured_until_its_slowdown_is_decided(load, delays, status):
    outcome = load("--vary", f"delay={delays}", "--fail-if-slower", "2%", "--max-time", "10s")
    assert outcome.status == status
    assert outcomes(outcome) == ["fail" if status else "pass"]
    assert ("gate failed: delay=0.05 takes +" in outcome.stderr) == bool(status)
    assert 10 <= outcome.rows[0]["requests"]["ok"] < 150


def test_too_few_rounds_are_undecided_and_fail_only_on_request(run, model):
    flags = (model, model, "--iterations", 3)
    outcome = run(*flags, "--fail-if-slower", "2%").ok()
    assert outcomes(outcome) == ["undecided"]
    assert "gate undecided" in outcome.stderr
    assert "gates: 0 pass, 0 fail, 1 undecided" in outcome.stdout
    assert run(*flags, "--fail-if-slower", "2%", "--fail-if-inconclusive").status == 3
    assert run(*flags, "--fail-if-inconclusive").status == 3


def test_limits_hold_for_each_row_and_a_missing_figure_fails(run, model):
    limits = ("p95<10s", "latency.min >= 1ns", "throughput<1e-3", "host_memory>1MB", "ttft<1s")
    outcome = run(model, *(word for limit in limits for word in ("--assert", limit)))
    assert outcome.status == 3
    assert outcomes(outcome) == ["pass", "pass", "fail", "pass", "fail"]
    assert "m.onnx has no ttft median" in outcome.stderr


def test_saved_results_can_be_gated_too(infermeter, load, tmp_path):
    for name, delay in (("quick", 0.002), ("slow", 0.03)):
        load("--set", f"delay={delay}", "--requests", 12, "-o", f"{name}.json").ok()
    gate = ("--fail-if-slower", "2%")
    assert outcomes(infermeter("compare", "slow.json", "quick.json", *gate).ok()) == ["pass"]
    outcome = infermeter("compare", "quick.json", "slow.json", *gate)
    assert outcome.status == 3
    assert "not allowing for drift" in outcome.stderr


def test_operations_take_gates_too(infermeter):
    flags = ("--device", "cpu", "--ops", "copy", "--dims", 64, "--iterations", 5)
    assert infermeter("ops", *flags, "--assert", "median<1ns").status == 3


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--assert", "p95"), ["quotes"]),
        (("--assert", "p95<20"), ["unit"]),
        (("--assert", "p96<20ms"), ["p96", "p95"]),
        (("--fail-if-slower", "2"), ["%"]),
        (("--fail-if-slower", "2%"), ["baseline and a contender"]),
    ],
)
def test_a_gate_that_could_not_work_is_refused(run, model, flags, words):
    assert run(model, *flags).refused(*words)


def test_agreement_needs_something_to_compare(run, infermeter, model, tmp_path):
    assert run(model, "--require-agreement").refused("--require-agreement", "two targets")
    (tmp_path / "s.toml").write_text('[[run]]\ntargets = ["m.onnx"]\n')
    assert infermeter("suite", "s.toml", "--require-agreement").refused("--require-agreement")
