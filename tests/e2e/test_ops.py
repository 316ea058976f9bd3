import json

import pytest
from conftest import QUICK

ON_THE_CPU = ["rand_device", "silu", "sigmoid", "matmul", "normalize", "copy"]


@pytest.fixture
def ops(infermeter):
    return lambda *arguments: infermeter("ops", "--device", "cpu", *QUICK, *arguments)


def test_every_operation_is_right_at_odd_sizes_in_every_type(ops):
    outcome = ops("--dims", "1,7,333", "--vary", "dtype=fp32,fp16,bf16").ok()
    cases = outcome.result["cases"]
    assert [case["params"] for case in cases] == [
        {"op": op, "dim": dim} for dim in (1, 7, 333) for op in ON_THE_CPU
    ]
    for row in (row for case in cases for row in case["contenders"]):
        assert row["check"]["agree"]
        assert set(row["metrics"]) == {"latency"}
    assert max(map(len, outcome.stdout.splitlines())) <= 100


def test_rates_ceilings_and_the_cache_label(ops):
    copy, matmul = (
        case["contenders"][0]
        for case in ops("--ops", "copy,matmul", "--dims", "64").ok().result["cases"]
    )
    assert copy["efficiency"]["bytes_per_second"] == pytest.approx(
        2 * 64 * 64 * 4 / copy["metrics"]["latency"]["median"]
    )
    assert copy["efficiency"]["in_cache"]
    assert copy["efficiency"]["ceiling"] > 0
    assert "share" not in copy["efficiency"]
    assert matmul["efficiency"]["flops"] == 2 * 64**3
    assert 0 < matmul["efficiency"]["share"] <= 1


def test_a_cold_cache_gets_a_share(ops):
    efficiency = ops("--ops", "silu", "--dims", "64", "--cache", "cold").ok().rows[0]["efficiency"]
    assert not efficiency["in_cache"]
    assert efficiency["share"] > 0


def test_pytorch_does_the_same_operations(ops):
    for case in ops("--dims", "100", "--vary", "backend=native,torch").ok().result["cases"]:
        assert [row["backend"] for row in case["contenders"]] == ["native", "torch"]
        assert all(row["check"]["agree"] for row in case["contenders"])
        assert case["comparisons"][0]["contender"] == "torch"


def test_a_size_that_does_not_fit_costs_its_row(ops):
    outcome = ops("--ops", "silu", "--dims", "9000000000,8")
    assert outcome.status == 1
    huge, small = (case["contenders"][0] for case in outcome.result["cases"])
    assert "needs" in huge["error"]
    assert "is free" in huge["error"]
    assert small["status"] == "ok"


def test_the_log_is_appended(ops, tmp_path):
    for _ in range(2):
        outcome = ops("--ops", "normalize", "--dims", "8", "--log", "logs/ops.log").ok()
    lines = (tmp_path / "logs/ops.log").read_text().splitlines()
    assert sum("Avg Cost for dim 8" in line for line in lines) == 2
    name, cpu, gpu = (cell.strip() for cell in lines[-3].strip("|").split("|"))
    assert (name, gpu) == ("norm", "n/a")
    assert float(cpu.removesuffix("us")) == pytest.approx(
        outcome.rows[0]["metrics"]["latency"]["median"] * 1e6, abs=1e-4
    )


def test_soak(ops):
    outcome = ops("--soak", "0.5s", "--dims", "64").ok()
    soak = outcome.rows[0]["soak"]
    assert soak["changed_passes"] == 0
    assert soak["timeline"][-1]["time"] >= 0.49
    assert "every result identical" in outcome.stdout
    assert len(ops("--soak", "1ns", "--dims", "64").ok().rows[0]["soak"]["timeline"]) == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--ops", "matmull"], "did you mean 'matmul'"),
        (["--ops", "h2d"], "without a GPU"),
        (["--dims", "0"], "at least 1"),
        (["--dims=-4"], "at least 1"),
        (["--dtype", "int8"], "bf16"),
        (["--device", "cuda:99"], "GPU"),
        (["--soak", "1s", "--vary", "dtype=fp16,fp32"], "--vary"),
    ],
)
def test_bad_flags(ops, flags, words):
    assert ops(*flags).refused(words)


def test_the_table_and_the_rates_follow_the_statistic(ops, infermeter, tmp_path):
    outcome = ops("--ops", "matmul", "--dims", 64, "--statistic", "mean").ok()
    assert outcome.case["statistic"] == "mean"
    efficiency, latency = outcome.rows[0]["efficiency"], outcome.rows[0]["metrics"]["latency"]
    assert efficiency["bytes_per_second"] == pytest.approx(efficiency["bytes"] / latency["mean"])
    latency.update(mean=0.777, max=9)
    (tmp_path / "r.json").write_text(json.dumps(outcome.result))
    table = infermeter("report", "r.json", save=False).ok().stdout
    assert "mean times" in table
    assert "777 ms" in table
