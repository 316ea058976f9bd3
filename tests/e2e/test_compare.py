import json
import math
import shutil
import statistics

import onnx_models
import pytest
from conftest import ROOT
from scripted_server import Server

TIMES = ("mean", "median", "std", "min", "max", "p90", "p95", "p99")


def fixture(kind, factor=1.0, rows=slice(2)):
    """A released result in which every time is `factor` times as long."""
    result = json.loads((ROOT / f"tests/fixtures/result-v1-{kind}.json").read_text())
    for case in result["cases"]:
        case["contenders"], case["comparisons"] = case["contenders"][rows], []
        for metric in (m for row in case["contenders"] for m in row["metrics"].values()):
            metric["samples"] = [factor * sample for sample in metric.get("samples", [])]
            for figures in (metric, *metric.get("rounds", [])):
                figures.update({name: factor * figures[name] for name in TIMES if name in figures})
    return result


def first_row(result):
    return result["cases"][0]["contenders"][0]


def clip(mean, backend="pytorch", batch=1):
    return {
        "model_name": "EVA", "mode": "csa", "backend": backend, "precision": "fp16",
        "image_size": [224, 224], "batch_size": batch, "warmup_rounds": 10, "test_rounds": 100,
        "latency_mean_ms": mean, "latency_std_ms": 0.5, "latency_min_ms": mean - 1,
        "latency_max_ms": mean + 3, "throughput_fps": 1000 * batch / mean, "memory_mb": 0.0,
        "timestamp": "2026-01-01T00:00:00",
    }  # fmt: skip


def image_ab(plain, enhanced, steps=50):
    def totals(mean):
        return {
            "success": 100 if mean else 0, "fail": 0 if mean else 100, "wall_time": 100 * mean,
            "avg_success_time": mean, "min_time": mean / 2, "max_time": 2 * mean,
        }  # fmt: skip

    params = {"server_url": "http://me:hunter22@host", "steps": steps, "concurrency": 1}
    params |= {"size": "1024x1024", "guidance_scale": 5.0, "seed": 43}
    return {"params": params, "use_pe_false": totals(plain), "use_pe_true": totals(enhanced)}


def trtexec(compute, copies=0.0, start=200.0):
    times = [compute * (1 + i % 7 / 1000) for i in range(100)]
    return [
        {"startComputeMs": start + 10 * i, "computeMs": time, "latencyMs": time + copies}
        for i, time in enumerate(times)
    ]


@pytest.fixture
def compare(infermeter, tmp_path):
    def invoke(before, after, *flags):
        """Each side is a tuple of documents, or one."""
        words = []
        for side, documents in (("before", before), ("after", after)):
            words.append(f"--{side}")
            for i, document in enumerate(documents if type(documents) is tuple else (documents,)):
                words.append(f"{side}{i}.json")
                (tmp_path / words[-1]).write_text(json.dumps(document))
        return infermeter("compare", *words, *flags)

    return invoke


def test_lone_models_match_across_names_and_one_run_cannot_allow_for_drift(
    run, infermeter, tmp_path
):
    for name, size in (("old", 1024), ("new", 32)):
        run(onnx_models.dense(tmp_path / f"{name}.onnx", 64, size=size), "-o", f"{name}.json").ok()
    outcome = infermeter("compare", "old.json", "new.json").ok()
    assert (outcome.case["kind"], outcome.case["name"]) == ("compare", "old.onnx -> new.onnx")
    (comparison,) = outcome.case["comparisons"]
    assert comparison["speedup"] > 1
    assert not comparison["paired"]
    assert {"drift-unknown", "inputs-differ"} <= outcome.codes
    assert "infermeter run old.onnx new.onnx" in " ".join(outcome.stderr.split())


def test_the_interval_of_several_files_is_their_spread(compare):
    before, after = (1.0, 1.02, 0.97), (1.5, 1.53, 1.49)
    outcome = compare(*(tuple(fixture("run", f) for f in side) for side in (before, after))).ok()
    logs = [[math.log(f) for f in side] for side in (before, after)]
    centre = statistics.mean(logs[0]) - statistics.mean(logs[1])
    half = 4.302653 * math.hypot(*(statistics.stdev(side) for side in logs)) / math.sqrt(3)
    (comparison,) = outcome.case["comparisons"]
    assert comparison["ci95"] == pytest.approx([math.exp(centre - half), math.exp(centre + half)])
    assert comparison["verdict"] == "slower"
    assert [r["repeat"] for r in outcome.rows[0]["metrics"]["latency"]["rounds"]] == [0, 1, 2]
    assert [case["name"] for case in outcome.result["cases"]] == ["a.onnx", "b.onnx"]
    assert outcome.codes == set()


def test_a_run_counts_once_however_it_is_given(infermeter, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(fixture("run")))
    (tmp_path / "copy.json").write_text(json.dumps(fixture("run"), indent=1), "utf-16")
    (tmp_path / "b.json").write_text(json.dumps(fixture("run", 2)))
    outcome = infermeter(
        "compare", "--before", "a.json", "./a.json", "copy.json", "--after", "b.json"
    )
    assert outcome.ok().rows[0]["details"]["runs"] == 1
    assert {"duplicate", "drift-unknown"} <= outcome.codes
    assert "same-run" in infermeter("compare", "a.json", "copy.json").ok().codes


def test_suite_entries_and_settings_pair_what_names_do_not(compare):
    def suite(model, factors):
        result = fixture("run") | {"cases": []}
        for entry, factor in factors.items():
            (case,) = fixture("run", factor)["cases"]
            for threads, row in enumerate(case["contenders"], 1):
                row.update(name=f"threads={threads}", target=model)
                row["settings"] = {"threads": str(threads)}
            result["cases"].append(case | {"entry": entry, "name": entry})
        return result

    outcome = compare(suite("old.onnx", {"x": 2, "y": 9}), suite("new.onnx", {"y": 3, "x": 1})).ok()
    speedups = [case["comparisons"][0]["speedup"] for case in outcome.result["cases"]]
    assert speedups == pytest.approx([2, 2, 3, 3])
    assert outcome.case["name"] == "x old.onnx threads=1 -> new.onnx threads=1"


def test_other_work_on_one_side_is_not_pooled(compare):
    plain, other = fixture("run", rows=slice(1)), fixture("run", 0.5, slice(1))
    first_row(other)["precision"] = "fp16"
    outcome = compare((plain, other), fixture("run", 1.1, slice(1))).ok()
    assert outcome.case["comparisons"][0]["speedup"] == pytest.approx(1 / 1.1)
    assert outcome.result["contrast"]["only_before"] == ["a.onnx"]


def test_differences_and_one_sided_rows_are_shown(compare):
    after = fixture("run", 0.5)
    after["environment"]["runtimes"]["onnxruntime"] = "9.9\x1b[2J"
    after["cases"][0]["timing"] = "pipelined"
    after["cases"][0]["contenders"][1] |= {"name": "c.onnx", "target": "c.onnx"}
    first_row(after)["precision"] = "int8"
    outcome = compare(fixture("run"), after, "--statistic", "mean", "--threshold", "5%").ok()
    assert outcome.result["contrast"] == {
        "environment": [{"what": "onnxruntime", "before": "1.32.0", "after": "9.9\x1b[2J"}],
        "only_before": ["b.onnx"],
        "only_after": ["c.onnx"],
    }
    assert {"timing-differs", "precision-differs"} <= outcome.codes
    assert outcome.case["comparisons"][0]["threshold"] == 0.05
    assert all(text in outcome.stdout for text in ("mean latency", "1.32.0 -> 9.9", "c.onnx"))
    assert "\x1b" not in outcome.stdout


def test_gpu_operations_are_compared_by_kernel_time_too(compare):
    outcome = compare(fixture("ops-gpu"), fixture("ops-gpu", 2)).ok()
    speedups = {c["metric"]: c["speedup"] for c in outcome.result["cases"][1]["comparisons"]}
    assert speedups == pytest.approx({"latency": 0.5, "kernel": 0.5})
    assert "median kernel" in outcome.stdout


def test_failed_and_partial_rows_are_listed(compare):
    after = fixture("run", 2) | {"complete": False}
    first_row(after).update(status="failed", error="out of memory", metrics={})
    after["cases"][0]["contenders"][1]["status"] = "interrupted"
    outcome = compare(fixture("run"), after)
    assert (outcome.status, outcome.result["complete"]) == (1, False)
    assert "a.onnx: after failed: out of memory" in outcome.stdout
    assert "b.onnx" in outcome.stdout
    assert "[partial]" in outcome.stderr
    assert "run-left-out" in compare(fixture("run"), (after, fixture("run", 3))).codes


def test_a_server_that_fails_more_is_not_called_faster(compare):
    before = tuple(fixture("load", f, slice(1)) for f in (2, 2.01, 2.02))
    after = tuple(fixture("load", f, slice(1)) for f in (1, 1.01, 1.02))
    assert compare(before, after).ok().case["comparisons"][0]["verdict"] == "faster"
    first_row(after[0])["requests"]["failed"] = 5
    outcome = compare(before, after).ok()
    assert {c["verdict"] for c in outcome.case["comparisons"]} == {"inconclusive"}
    assert "failures-differ" in outcome.codes


def test_the_scripts_means_stay_means(compare):
    before = tuple([clip(mean), clip(5, batch=8)] for mean in (10, 10.1, 9.9))
    outcome = compare(before, tuple([clip(mean)] for mean in (5, 5.05, 4.95))).ok()
    (comparison,) = outcome.case["comparisons"]
    assert (comparison["statistic"], comparison["verdict"]) == ("mean", "faster")
    assert comparison["speedup"] == pytest.approx(2)
    assert outcome.rows[0]["averages"]["means"] == pytest.approx([0.01, 0.0101, 0.0099])
    assert not any(word in json.dumps(outcome.rows) + outcome.stdout for word in ("median", "p9"))
    assert "batch=8" in outcome.result["contrast"]["only_before"][0]


def test_the_clip_script_matches_ours_by_input_and_backend(compare):
    ours = fixture("run", rows=slice(1))
    first_row(ours).update(backend="torch", precision="fp16")
    first_row(ours)["inputs"][0]["shape"] = [1, 3, 224, 224]
    outcome = compare([clip(10), clip(4, "tensorrt")], ours).ok()
    (comparison,) = outcome.case["comparisons"]
    assert comparison["speedup"] == pytest.approx(
        0.01 / first_row(ours)["metrics"]["latency"]["mean"]
    )
    assert (comparison["verdict"], "ci95" in comparison) == ("inconclusive", False)
    assert {"means-only", "tools-differ"} <= outcome.codes
    assert "inputs-differ" not in outcome.codes


def test_the_image_script_matches_ours_and_its_zeros_are_failures(compare, infermeter):
    with Server() as server:
        flags = ("--prompt", "a", "--requests", "3", "--vary", "use_pe=false,true")
        ours = infermeter("load", server.url, *flags).ok().result
    outcome = compare(image_ab(16, 29), ours).ok()
    assert [case["contenders"][0]["averages"]["mean"] for case in outcome.result["cases"]] == [
        16,
        29,
    ]
    assert "inputs-differ" not in outcome.codes
    assert "hunter22" not in json.dumps(outcome.result)
    outcome = compare(image_ab(16, 29), image_ab(8, 0, steps=25))
    assert outcome.status == 1
    assert "none of its 100 requests succeeded" in outcome.stdout
    assert "num_inference_steps" in outcome.stderr


def test_trtexec_is_read_in_milliseconds_without_its_warm_up(compare):
    outcome = compare(trtexec(2, copies=1, start=0.0), trtexec(1)).ok()
    speedups = {c["metric"]: c["speedup"] for c in outcome.case["comparisons"]}
    assert speedups == pytest.approx({"latency": 3, "device": 2}, rel=0.002)
    assert [row["metrics"]["latency"]["count"] for row in outcome.rows] == [80, 100]
    assert outcome.rows[1]["metrics"]["latency"]["median"] == pytest.approx(1.003e-3)
    assert {"timing-differs", "warm-up-dropped"} <= outcome.codes
    against_ours = compare(trtexec(1), fixture("run-gpu", rows=slice(1))).ok()
    assert [c["metric"] for c in against_ours.case["comparisons"]] == ["latency", "device"]
    assert "warm-up-dropped" not in against_ours.codes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps(fixture("run"))[:-9], "cut short"),
        (json.dumps([clip(3)])[:-9], "cut short"),
        ('{"benchmarks": []}', "not an infermeter result"),
        ("\x08\x0a\0\0\xff", "not an infermeter result"),
        ("[" * 100_000, "too deeply"),
        ("[]", "no measurements"),
        (json.dumps(fixture("run") | {"version": 2}), "upgrade"),
        (json.dumps(fixture("run", 0)), "damaged"),
        (json.dumps([clip(3), clip(3) | {"latency_mean_ms": "3,1"}]), "item 2"),
    ],
    ids=range(9),
)
def test_other_files_are_refused(infermeter, tmp_path, text, words):
    (tmp_path / "bad.json").write_text(text, "latin-1")
    good = ROOT / "tests/fixtures/result-v1-run.json"
    assert infermeter("compare", good, "bad.json").refused("bad.json", words)


def test_mistakes_are_refused_and_no_input_is_overwritten(infermeter, compare, tmp_path):
    assert compare(fixture("run"), fixture("load")).refused("in common", "a.onnx", "fault=none")
    original = (tmp_path / "after0.json").read_text()
    assert compare(fixture("run"), fixture("load"), "-o", "after0.json").refused("overwrite")
    assert (tmp_path / "after0.json").read_text() == original
    assert infermeter("compare", "a", "b", "c").refused("--before")
    compare(fixture("run"), fixture("run", 2)).ok()
    shutil.copy(tmp_path / "saved.json", tmp_path / "both.json")
    assert infermeter("compare", "both.json", "after0.json").refused("itself a comparison")
