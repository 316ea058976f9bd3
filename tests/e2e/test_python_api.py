import ast
import graphlib
import importlib.util
import itertools
import os
import signal
import threading
import traceback

import numpy as np
import onnx_models
import pytest
from conftest import ROOT, read_result
from scripted_server import Server

import infermeter

QUICK = {"iterations": 10, "warmup": 1}


def test_a_race_calls_each_function_as_often_as_asked_and_compares_the_answers(tmp_path):
    calls = itertools.count()

    def in_place(x, gain):
        next(calls)
        x *= gain
        return {"y": x, "n": 3}

    contenders = {
        "in place": in_place,
        "<b>copy": lambda x, gain: {"n": 3, "y": x * gain},
        "wrong": lambda x, gain: {"y": x, "n": 3},
    }
    result = infermeter.race(contenders, (np.ones((4, 3), np.float32).T,), {"gain": -1}, **QUICK)
    assert [(c.contender, c.outputs_agree) for c in result.comparisons] == [
        ("<b>copy", True),
        ("wrong", False),
    ]
    assert next(calls) > 10
    records = result.to_records()
    assert [row["calls"] for row in result.cases[0]["contenders"]] == [10] * 3
    assert records[1]["speedup_low"] < records[1]["speedup"] < records[1]["speedup_high"]
    assert records[0]["precision"] == "fp32"
    assert "vs in place" in str(result)
    assert "<b>copy" not in result._repr_html_()
    result.save(tmp_path / "r.json")
    assert infermeter.read(tmp_path / "r.json").data == read_result(tmp_path / "r.json")


def test_tensors_are_compared_at_the_lower_precision():
    import torch

    x = torch.randn(64, 64)
    contenders = {"fp32": lambda: x @ x, "bf16": lambda: x.bfloat16() @ x.bfloat16()}
    assert infermeter.race(contenders, require_agreement=True, **QUICK).comparisons[0].outputs_agree
    with pytest.raises(infermeter.GateError, match="does not agree") as caught:
        infermeter.race(contenders, require_agreement=True, tolerance=1e-6, **QUICK)
    assert caught.value.result.complete


def test_a_functions_own_exception_passes_through_with_its_traceback():
    calls = itertools.count()

    def flaky():
        if next(calls) == 50:
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as caught:
        infermeter.race({"fine": int, "flaky": flaky})
    assert traceback.extract_tb(caught.tb)[-1].name == "flaky"
    assert infermeter.race({"fine": int}, **QUICK).complete


def test_ctrl_c_ends_a_race_of_functions_written_in_c():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        infermeter.race({"a": int, "b": float}, max_time="10m", ci_width=0)


def test_ctrl_c_saves_what_a_command_has_measured(tmp_path):
    with Server() as server:
        main = threading.main_thread().ident
        server.on_request = lambda _: (
            len(server.requests) == 20 and signal.pthread_kill(main, signal.SIGINT)
        )
        with pytest.raises(KeyboardInterrupt):
            infermeter.load(
                server.url,
                prompt="x",
                width=8,
                set={"delay": 0.01},
                duration="1m",
                output=tmp_path / "r.json",
            )
    assert not infermeter.read(tmp_path / "r.json").complete


def test_the_commands_take_python_values(tmp_path):
    model = onnx_models.dense(tmp_path / "-m.onnx")
    result = infermeter.run(
        model,
        shape={"x": [(1, 32), (5, 32)]},
        vary={"threads": [1, 2]},
        threshold=0.05,
        device="cpu",
        **QUICK,
    )
    assert [(r["shape.x"], r["set.threads"]) for r in result.to_records()] == [
        ("1x32", "1"),
        ("1x32", "2"),
        ("5x32", "1"),
        ("5x32", "2"),
    ]
    assert result.cases[0]["comparisons"][0]["threshold"] == 0.05
    assert len(infermeter.ops(ops=["copy", "silu"], dims=16, device="cpu", **QUICK).cases) == 2
    with Server() as server:
        fields = {"a": "1", "b": 'x, "y"', "c": [1, None]}
        infermeter.load(server.url, prompts=["-v, 2"], width=8, set=fields, headers={"X-A": "b"})
    assert server.bodies[0] | fields | {"prompt": "-v, 2"} == server.bodies[0]
    assert server.requests[-1][1]["X-A"] == "b"


def test_each_kind_of_failure_has_its_exception(tmp_path):
    model = onnx_models.dense(tmp_path / "m.onnx", batch=1)
    with pytest.raises(ValueError, match="did you mean --batch"):
        infermeter.run(model, bacth=2)
    with pytest.raises(TypeError, match="race"):
        infermeter.run(len)
    with pytest.raises(infermeter.MeasurementError, match="fixes the batch size") as caught:
        infermeter.run(model, batch=[1, 2], **QUICK)
    assert [record["status"] for record in caught.value.result.to_records()] == ["ok", "failed"]
    assert infermeter.run(model, limits="p95<1ns", check=False, **QUICK).complete
    with pytest.raises(FileNotFoundError):
        infermeter.read(tmp_path / "gone.json")
    with pytest.raises(infermeter.InputError):
        infermeter.read(model)
    with pytest.raises(infermeter.InputError, match="max-time"):
        infermeter.race({"a": int}, max_time="soon")


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/fixtures").glob("result-*.json")), ids=os.path.basename
)
def test_every_released_result_becomes_records(path):
    records = infermeter.read(path).to_records()
    assert all(
        isinstance(value, str | int | float) for record in records for value in record.values()
    )
    assert any("latency_median" in record for record in records)


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those that only type checkers follow, count too."""
    imports = {}
    for path in (ROOT / "python").rglob("*.py"):
        *folders, stem = path.relative_to(ROOT / "python").with_suffix("").parts
        package = ".".join(folders)
        found = imports[package if stem == "__init__" else f"{package}.{stem}"] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    file = ROOT / "python" / base.replace(".", "/") / f"{alias.name}.py"
                    found.add(f"{base}.{alias.name}" if file.exists() else base)
    assert {"infermeter._errors", "infermeter._program"} <= imports["infermeter._result"]
    graphlib.TopologicalSorter(imports).prepare()  # It raises CycleError, which names the circle.
