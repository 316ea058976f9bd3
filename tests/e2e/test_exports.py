import csv
import datetime
import json
import statistics
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import sample_results as samples
from markdown_it import MarkdownIt
from sample_results import VISIBLE, fixture, fixture_path, save
from scripted_server import Server

# Debian's libbenchmark-tools installs this script.
COMPARE = [sys.executable, "-B", "/usr/share/benchmark/compare.py", "--no-color"]


@pytest.fixture
def export(infermeter, tmp_path):
    def render(name, *results):
        files = [save(result, tmp_path / f"{i}.json") for i, result in enumerate(results)]
        infermeter("report", *files, "-o", f"{name}:out", save=False).ok()
        return (tmp_path / "out").read_text()

    return render


def csv_rows(text):
    return list(csv.DictReader(text.splitlines(), strict=True))


def markdown_tree(text):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    return ElementTree.fromstring(f"<body>{page.replace(chr(0xFFFE), '')}</body>")


def test_markdown_gives_the_answer_gates_and_tables(export):
    tree = markdown_tree(export("markdown", samples.suite()))
    assert tree[0].text.startswith("Against their baselines")
    assert "Gates: 1 failed, 1 undecided, 1 passed" in [node.text for node in tree.iter("strong")]
    assert [node.text for node in tree.iter("h4")] == [*samples.NAMES, "cluster"]
    cells = {node.text for node in tree.iter("td")}
    assert {"5.75x faster [5.66, 5.85]", "DIFFER", "the fail text", "out of blocks"} <= cells


def test_hostile_names_stay_text_in_markdown(export):
    tree = markdown_tree(export("markdown", samples.hostile()))
    assert not {"img", "a", "em", "script", "b", "h1"} & {node.tag for node in tree.iter()}
    cells = [node.text or "" for node in tree.iter("td")]
    assert any(cell.replace("\u2060", "").startswith(VISIBLE) for cell in cells)
    assert not any("@someone" in cell or "#12" in cell for cell in cells)
    (command,) = tree.iter("code")
    assert command.text.endswith("<b>'\n")


def test_csv_has_exact_figures_and_blanks_for_the_rest(export):
    case = fixture("run")["cases"][0]
    baseline, contender, failed = csv_rows(export("csv", fixture("run")))
    assert float(contender["median_s"]) == case["contenders"][1]["metrics"]["latency"]["median"]
    assert [float(contender[f"ci95_{end}"]) for end in ("low", "high")] == case["comparisons"][0][
        "ci95"
    ]
    assert (contender["verdict"], contender["outputs_agree"]) == ("slower", "false")
    assert baseline["speedup"] == baseline["requests_ok"] == failed["median_s"] == ""
    assert (failed["status"], failed["error"]) == ("failed", case["contenders"][2]["error"])


def test_csv_counts_totals_once_and_keeps_results_apart(export):
    rows = csv_rows(export("csv", fixture("load"), fixture("run-gpu"), samples.compared()))
    assert sum(int(row["requests_ok"] or 0) for row in rows) == 18
    assert {row["result"] for row in rows if "H100" in row["device"]} == {"1.json"}
    assert (rows[-2]["mean_s"], rows[-2]["median_s"]) == ("0.002", "")


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t", "\r", " ="])
def test_a_spreadsheet_finds_no_formula(export, start):
    result = samples.hostile()
    result["cases"][0]["contenders"][2]["name"] = start + "SUM(A1)"
    rows = csv_rows(export("csv", result))
    assert rows[-1]["contender"].startswith("'")
    assert rows[-1]["error"].startswith("'" + VISIBLE)
    assert not any(cell.strip().startswith(tuple("=+-@")) for row in rows for cell in row.values())


def test_junit_tells_errors_failures_and_undecided_gates_apart(export):
    root = ElementTree.fromstring(export("junit", samples.suite()))
    said = {
        tag: [node.get("message") for node in root.iter(tag)]
        for tag in ("error", "failure", "skipped")
    }
    assert (said["failure"], said["skipped"]) == (["the fail text"], ["the undecided text"])
    assert said["error"][1:] == ["it crashed"]
    for totals in (root, root[0]):
        assert [totals.get(name) for name in ("errors", "failures", "skipped")] == ["2", "1", "1"]
        assert int(totals.get("tests")) == len(list(root.iter("testcase")))


def test_junit_is_well_formed_whatever_the_names_and_keeps_results_apart(export):
    root = ElementTree.fromstring(
        export("junit", samples.hostile(), fixture("run"), fixture("run"))
    )
    assert next(root.iter("failure")).text.startswith(VISIBLE)
    tests = [(node.get("classname"), node.get("name")) for node in root.iter("testcase")]
    assert (len(root), len(set(tests))) == (3, len(tests))


def with_repeats(scale):
    """Returns twelve repeats of three rounds, which take `scale` times the usual time."""
    result = fixture("run")
    result["cases"][0]["contenders"][1]["metrics"]["latency"]["rounds"] = [
        {
            "index": i,
            "repeat": i // 3,
            "count": 1 + i % 3,
            "median": 1e-3,
            "mean": scale * (1e-3 + i * 1e-6),
        }
        for i in range(36)
    ]
    return result


def test_a_gbench_repetition_is_a_repeat_or_a_tenth_of_the_rounds(export):
    def repetitions(result, name):
        entries = json.loads(export("gbench", result))["benchmarks"]
        return [entry for entry in entries if entry["name"] == name]

    repeats = repetitions(with_repeats(1), "default/b.onnx")
    assert [entry["iterations"] for entry in repeats] == [6] * 12
    assert repeats[0]["real_time"] == pytest.approx(1e6 + (0 + 2 * 1e3 + 3 * 2e3) / 6)
    result = fixture("run")
    latency = result["cases"][0]["contenders"][0]["metrics"]["latency"]
    latency["rounds"] *= 7
    assert [entry["iterations"] for entry in repetitions(result, "default/a.onnx")] == [7] * 10
    (mean,) = repetitions(result, "default/a.onnx_mean")
    assert mean["real_time"] == pytest.approx(latency["mean"] * 1e9)


def test_gbench_pools_no_two_results(export):
    document = json.loads(export("gbench", fixture("run"), fixture("run"), fixture("run-gpu")))
    names = [entry["name"] for entry in document["benchmarks"]]
    assert names.count("0.json/default/a.onnx") == names.count("1.json/default/a.onnx") == 10
    assert document["context"]["not_measured"].startswith("0.json/default/a.onnx provider=cuda")
    assert "num_cpus" not in document["context"]
    assert "H100" in document["context"]["2.json/cuda:0"]


def test_google_benchmarks_compare_reads_the_export(export, tmp_path):
    for name, scale in (("old.json", 1), ("new.json", 1.25)):
        (tmp_path / name).write_text(export("gbench", with_repeats(scale)))
    command = [*COMPARE, "--dump_to_json", "diff.json", "benchmarks", "old.json", "new.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "U Test, Repetitions: 12 vs 12" in done.stdout
    found = {entry["name"]: entry for entry in json.loads((tmp_path / "diff.json").read_text())}
    assert found["default/b.onnx_mean"]["measurements"][0]["time"] == pytest.approx(0.25)
    assert found["default/b.onnx"]["utest"]["time_pvalue"] < 0.001
    assert found["default/a.onnx"]["utest"]["time_pvalue"] > 0.9


def test_clip_backends_has_the_scripts_fields(export):
    result = fixture("run-gpu")
    row = result["cases"][0]["contenders"][0]
    row["settings"]["mode"] = "csa"
    latency = row["metrics"]["latency"]
    first, second, onnx, _ = json.loads(export("clip-backends", result, fixture("run")))
    expected = {
        "model_name": "resnet18",
        "mode": "csa",
        "backend": "pytorch",
        "precision": "fp16",
        "image_size": [224, 224],
        "batch_size": 1,
        "warmup_rounds": 14,
        "test_rounds": 260,
        "latency_mean_ms": pytest.approx(latency["mean"] * 1e3),
        "latency_std_ms": pytest.approx(latency["std"] * 1e3 * (259 / 260) ** 0.5),
        "latency_min_ms": pytest.approx(latency["min"] * 1e3),
        "latency_max_ms": pytest.approx(latency["max"] * 1e3),
        "throughput_fps": pytest.approx(1 / latency["mean"]),
        "memory_mb": 64313344 / 2**20,
        "timestamp": datetime.datetime(
            2026, 12, 25, 5, 52, 1, tzinfo=datetime.timezone.utc
        ).isoformat(),
    }
    assert list(first.items()) == list(expected.items())
    assert second["mode"] == "unknown"
    assert (onnx["model_name"], onnx["image_size"], onnx["memory_mb"]) == ("a", None, 0)
    times = fixture("run")["cases"][0]["contenders"][0]["metrics"]["latency"]["samples"]
    assert onnx["latency_std_ms"] == pytest.approx(statistics.pstdev(times) * 1e3)


def test_image_ab_has_the_scripts_fields(infermeter, export, tmp_path):
    with Server() as server:
        outcome = infermeter(
            "load", server.url, "--prompt", "a cat", "--requests", "4", "--steps", "8",
            "--timeout", "30", "--vary", "use_pe=true,false", "-o", "image-ab:ab.json",
        ).ok()  # fmt: skip
    text = (tmp_path / "ab.json").read_text()
    params = {"server_url": server.url, "steps": 8, "size": "1024x1024", "guidance_scale": 5.0}
    expected = {"params": params | {"seed": 43, "timeout": 30, "concurrency": 1}}
    for use_pe, row in zip((False, True), reversed(outcome.rows), strict=True):
        requests = row["requests"]
        expected[f"use_pe_{use_pe}".lower()] = {
            "label": f"use_pe={use_pe}",
            "use_pe": use_pe,
            "total_prompts": 4,
            "success": 4,
            "fail": 0,
            "wall_time": requests["wall_time"],
            "avg_success_time": requests["sum"] / 4,
            "min_time": requests["fastest"],
            "max_time": requests["slowest"],
            "sum_request_time": requests["sum"],
        }
    assert json.dumps(json.loads(text)) == json.dumps(expected)
    assert json.loads(export("image-ab", outcome.result | {"complete": False}))["partial"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-o", "clip-backends:x"], "not of `load`"),
        (["-o", "image-ab:x"], "the contenders are others"),
        (["-o", "image-ab:x", "--vary", "use_pe=false,true", "--concurrency", "1,2"], "2 cases"),
    ],
)
def test_a_format_that_cannot_hold_the_result_is_refused_before_measuring(infermeter, flags, words):
    with Server() as server:
        assert infermeter("load", server.url, "--prompt", "a cat", *flags).refused(words)
        assert server.requests == []


@pytest.mark.parametrize(
    ("names", "output", "words"),
    [
        (["soak"], "clip-backends:x", "has none"),
        (["load"], "image-ab:x", "not images"),
        (["run", "soak"], "json:x", "one run"),
    ],
)
def test_a_refused_format_costs_no_other_output(infermeter, tmp_path, names, output, words):
    files = map(fixture_path, names)
    outcome = infermeter("report", *files, "-o", output, "-o", "kept.csv", save=False)
    assert outcome.refused("'x' was not written", words)
    assert [path.name for path in tmp_path.iterdir()] == ["kept.csv"]


def test_a_partial_result_is_marked(export):
    result = fixture("run") | {"complete": False}
    for name in ("text", "markdown", "junit", "html"):
        assert "This result is partial" in export(name, result)
        assert "This result is partial" not in export(name, fixture("run"))
    assert {row["complete"] for row in csv_rows(export("csv", result))} == {"false"}
    assert json.loads(export("gbench", result))["context"]["complete"] == "false"
    assert len(json.loads(export("clip-backends", result))) == 2
