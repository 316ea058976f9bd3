import copy
import html
import json
import shlex

import pytest
import sample_results as samples
from browser import Browser
from sample_results import HOSTILE, VISIBLE, fixture, fixture_path, save

OPEN_ALL = "document.querySelectorAll('details').forEach(one => one.open = true)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as running:
        yield running


@pytest.fixture
def report(infermeter):
    return lambda *arguments: infermeter("report", *arguments, save=False)


@pytest.fixture
def show(browser, report, tmp_path):
    """Opens the page of some results with every case unfolded. It must stay silent and offline."""

    def open_page(*results, unfold=True, **view):
        files = [save(result, tmp_path / f"{i}.json") for i, result in enumerate(results)]
        report(*files, "-o", "page.html").ok()
        browser.open(tmp_path / "page.html", **view)
        browser.act(OPEN_ALL if unfold else "")
        assert (browser.errors, browser.requests) == ([], [])
        assert not browser.evaluate(
            "/NaN|undefined|Infinity|null/.test(document.querySelector('main').innerHTML)"
        )
        return browser

    yield open_page
    assert (browser.errors, browser.requests) == ([], [])


@pytest.mark.parametrize(
    ("name", "answer", "present", "absent"),
    [
        ("run", "The outputs of b.onnx differ from those of a.onnx",
         {"Speed-ups", "Latency distribution", "Rounds over time", "Output agreement", "Warnings"},
         {"Top kernels", "Roofline", "Soak telemetry", "Requests", "Conversions"}),
        ("run-gpu", "5.75x faster", {"Top kernels", "Where a call\u2019s time goes"}, {"Requests"}),
        ("ops-gpu", "NVIDIA H200 reaches 704 TFLOP/s", {"Roofline"}, {"Speed-ups"}),
        ("load", "is inconclusive", {"Throughput against latency", "Failed requests"},
         {"Output agreement"}),
        ("soak", "every result was identical", {"Soak telemetry"}, {"Warnings"}),
    ],
)  # fmt: skip
def test_a_page_has_the_sections_of_its_data_and_fits_a_phone(show, name, answer, present, absent):
    page = show(fixture(name), width=360, dark=True)
    assert answer in page.texts("h1")[0]
    sections = set(page.texts("h3"))
    assert present | {"Environment", "To repeat it"} <= sections
    assert not absent & sections
    assert shlex.split(page.texts("pre")[-1]) == fixture(name)["command"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert len(page.texts(".plot > svg")) == len(page.texts(".plot")) > 0


def test_a_page_says_why_a_verdict_is_inconclusive(show):
    result = fixture("run")
    result["cases"][0]["comparisons"][0] |= {"verdict": "inconclusive", "doubt": "busy-host"}
    page = show(result)
    assert any("the machine was busy. Use a quieter one" in text for text in page.texts("p"))
    assert page.texts(".strip .value b")[0].startswith("1.06x inconclusive (maybe slower) [1.04")


def test_speedups_are_worded_as_in_the_terminal_and_drawn_to_scale(show, report):
    page = show(fixture("run-gpu"))
    assert page.texts(".strip .value b")[0] in report(fixture_path("run-gpu")).stdout
    left = "parseFloat(document.querySelector('{}').style.left)".format
    assert page.texts(".ticks span")[:2] == ["1x", "2x"]
    one, two, dot = (page.evaluate(left(s)) for s in (".unity", ".ticks span + span", ".dot"))
    assert 2 ** ((dot - one) / (two - one)) == pytest.approx(5.75, abs=0.02)


def test_a_reading_that_was_not_taken_has_no_chart(show):
    page = show(fixture("soak"))
    assert len(page.texts(".plot")) == 1
    assert "GPU memory" not in page.texts("th")


def test_a_suite_shows_gates_first_and_then_each_entry(show):
    page = show(samples.suite())
    assert "Gates: 1 failed, 1 undecided, 1 passed" in page.texts(".gates summary")[0]
    assert page.texts(".gates td:first-child") == ["fail", "undecided", "pass"]
    titles = page.evaluate("[...document.querySelectorAll('h2')].map(h => h.firstChild.data)")
    assert titles == [*samples.NAMES, "cluster"]
    assert "Across 40 contenders" in page.texts(".lead")[-1]
    assert {"converter 1.0", "failed: it crashed"} <= set(page.texts("td"))
    assert {"copy in", "compute", "copy out"} <= set(page.texts(".label"))


def test_a_comparison_of_files_shows_what_differs_and_no_interval(show):
    page = show(samples.compared())
    assert "no interval" in page.texts("h1")[0]
    assert page.texts(".interval") == []
    assert "drift" in page.texts(".caveats")[0]
    assert {"570.1", "580.2", "batch=64", "2.00 ms"} <= set(page.texts("td"))
    assert "median" not in page.texts(".body > .scroll th")


def test_several_results_keep_their_own_environment_and_command(show):
    results = [fixture("run"), fixture("run-gpu") | {"complete": False}]
    page = show(*results)
    cpu, gpu = page.texts("article")
    assert ("H100" in cpu, "partial" in cpu, "EPYC" in cpu) == (False, False, True)
    assert ("H100" in gpu, "partial" in gpu, "EPYC" in gpu) == (True, True, False)
    assert [shlex.split(text) for text in page.texts("pre")] == [r["command"] for r in results]


def test_hostile_names_stay_text(show):
    page = show(samples.hostile())
    assert page.texts("h1")[0].startswith(VISIBLE)
    for place in ("td", "dt", "code", ".title", ".label", ".legend span"):
        assert any(text.startswith(VISIBLE) for text in page.texts(place)), place
    assert (page.texts("img"), len(page.texts("script"))) == ([], 2)
    assert not set("\x1b\0\u202e") & set(page.texts("main")[0])


def test_the_policy_forbids_loading_anything(show):
    page = show(fixture("soak"))
    assert page.evaluate("fetch('data:,x').then(() => 'loaded', () => 'refused')") == "refused"
    page.act()
    assert "Content Security Policy" in json.dumps(page.errors)
    page.errors, page.requests = [], []


def test_the_page_works_in_a_notebooks_frame(browser, report, tmp_path):
    report(fixture_path("run"), "-o", "page.html").ok()
    page = html.escape((tmp_path / "page.html").read_text())
    frame = f'<meta charset="utf-8"><iframe width="900" height="600" srcdoc="{page}"></iframe>'
    (tmp_path / "notebook.html").write_text(frame)
    browser.open(tmp_path / "notebook.html")
    assert browser.evaluate("frames[0].document.querySelectorAll('.plot svg').length") == 1
    assert browser.errors == []


def test_many_cases_are_paged_filtered_and_drawn_when_opened(show):
    page = show(samples.sweep(300), unfold=False)
    assert (len(page.texts(".case")), page.texts(".case .body")) == (50, [])
    assert "Scaling with batch" in page.texts("h3")
    page.act("document.querySelector('.label button').click()")
    assert len(page.texts(".case .plot svg")) == 1
    page.act(
        "const box = document.querySelector('input');"
        "box.value = 'batch=277'; box.dispatchEvent(new Event('input'))"
    )
    assert page.texts("output") == ["1 of 300 cases"]
    assert [title[:9] for title in page.texts(".case .title")] == ["batch=277"]


def test_odd_results_render_in_every_format(show, report):
    ops = fixture("ops-gpu")
    first = ops["cases"][0]
    wider = copy.deepcopy(first)
    wider["contenders"].append(first["contenders"][0] | {"name": "other"})
    zeros = dict.fromkeys(["count", "mean", "median", "min", "max", "p90", "p95", "p99"], 0)
    idle = {"name": "idle", "metrics": {"latency": zeros | {"samples": [0]}}, "throughput": 0}
    ops["cases"] = [wider, first, first | {"contenders": []}, {"kind": "new", "contenders": [idle]}]
    assert len(show(ops, ops | {"cases": []}).texts(".case")) == 4
    formats = ["text", "markdown", "csv", "junit", "gbench", "op-costs", "json"]
    report("0.json", *(f"--output={name}:out.{name}" for name in formats)).ok()


def test_a_measuring_command_writes_the_page(browser, infermeter, tmp_path):
    flags = ["--device", "cpu", "--ops", "silu,matmul", "--dims", "64,128", "--iterations", "10"]
    infermeter("ops", *flags, "-o", "new/page.html").ok()
    browser.open(tmp_path / "new/page.html")
    assert {"Roofline", "Scaling with dim"} <= set(browser.texts("h3"))
    assert browser.errors == []


def test_without_an_output_the_tables_are_printed(report, tmp_path):
    outcome = report(fixture_path("run"), save(samples.hostile(), tmp_path / "b.json")).ok()
    assert "1.06x slower [1.04, 1.08]" in outcome.stdout
    assert "== b.json" in outcome.stdout
    assert not set("\x1b\0\u202e") & set(outcome.stdout + outcome.stderr)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_saved_again_on_windows_are_read(report, tmp_path, encoding):
    text = fixture_path("run").read_text().replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(text.encode(encoding))
    assert report("a.json").ok().stdout == report(fixture_path("run")).stdout


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[:2000], "cut short"),
        (lambda text: '{"benchmarks": []}', "not an infermeter result"),
        (lambda text: "[" * 100_000 + "]" * 100_000, "nested too deeply"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "upgrade"),
        (lambda text: text.replace('"cases"', '"other"'), "has no 'cases'"),
        (lambda text: text.replace('"p95"', '"x"', 1), "[0].metrics.latency has no 'p95'"),
        (lambda text: text.replace('"slower"', "7"), "comparisons[0].verdict should be text"),
        (lambda text: text.replace('"p99": ', '"p99": -', 1), "negative"),
        (lambda text: text.replace('"speedup": 0', '"speedup": 5'), "within its interval"),
        (lambda text: text.replace('"contender": "b.onnx"', f'"contender": {json.dumps(HOSTILE)}'),
         "a comparison names"),
    ],
)  # fmt: skip
def test_a_bad_file_is_refused_and_the_earlier_page_kept(report, tmp_path, change, words):
    (tmp_path / "bad.json").write_text(change(json.dumps(fixture("run"))))
    (tmp_path / "page.html").write_text("earlier")
    assert report(fixture_path("run"), "bad.json", "-o", "page.html").refused("bad.json", words)
    assert (tmp_path / "page.html").read_text() == "earlier"


def test_no_output_overwrites_an_input(report, tmp_path):
    before = save(fixture("run"), tmp_path / "a.json").read_text()
    (tmp_path / "link.html").symlink_to("a.json")
    for output in ("a.json", "gbench:./a.json", "link.html"):
        assert report("a.json", "-o", output).refused("overwrite")
    assert (tmp_path / "a.json").read_text() == before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[{"computeMs": 1, "latencyMs": 1}]', ["trtexec", "infermeter compare"]),
        ('[{"latency_mean_ms": 1}]', ["clip_backends.py", "infermeter compare"]),
        ('{"use_pe_true": {}}', ["image_ab.py", "infermeter compare"]),
        ('[{"count": 9}, {"averageMs": 1}]', ["layers", "--exportTimes"]),
        ('{"context": {}, "benchmarks": []}', ["Google Benchmark", "compare.py"]),
        ('{"results": [{"command": "ls"}]}', ["hyperfine", "infermeter run"]),
        ('{"request_throughput": 1}', ["vLLM", "infermeter load"]),
        ("&&&& RUNNING TensorRT.trtexec", ["log", "--exportTimes"]),
        ("<!doctype html>", ["HTML", "-o result.json"]),
        ("[[run]]\ntarget = 'a.onnx'", ["a suite", "infermeter suite"]),
        ('{"something": "else"}', ["-o result.json"]),
        ("a,b\n1,2", ["starts with 'a,b'", "-o result.json"]),
    ],
)
def test_another_kind_of_file_is_named_with_what_to_do(report, tmp_path, text, words):
    (tmp_path / "other").write_text(text)
    assert report("other").refused("not an infermeter result", *words)


def test_a_lone_contender_is_shown_by_the_statistic_that_was_asked_for(report, tmp_path):
    result = fixture("run")
    case = result["cases"][0]
    result["cases"] = [case]
    case.update(statistic="mean", comparisons=[], contenders=case["contenders"][:1])
    case["contenders"][0]["metrics"]["latency"].update(mean=0.777, max=9)
    (tmp_path / "r.json").write_text(json.dumps(result))
    heading, row = report("r.json").ok().stdout.splitlines()[1:3]
    assert heading.split()[0] == "mean"
    assert "777 ms" in row
    report("r.json", "-o", "r.md", "-o", "r.csv", "-o", "r.html").ok()
    for name in ("r.md", "r.html"):
        assert "takes a mean of 777 ms" in (tmp_path / name).read_text()
    assert ",mean," in (tmp_path / "r.csv").read_text()


def test_layers_and_candidates_are_drawn_and_their_names_stay_text(show):
    result = fixture("run")
    case = result["cases"][0]
    layer = {"name": HOSTILE, "kind": "Conv", "time": 1e-6, "share": 1, "sources": []}
    case["contenders"][0]["layers"] = [layer]
    groups = [{"name": HOSTILE, "kind": "Conv", "baseline": 1e-6}, {"name": "b", "contender": 2e-6}]
    errors = [{"name": "a", "error": 0}, {"name": "b", "error": 0.1}, {"name": HOSTILE}]
    case["comparisons"][0]["layers"] = {"matched": [0, 0], "groups": groups, "errors": errors}
    tried = {"name": HOSTILE, "fate": "wrong", "speedup": 2, "error": 0.5}
    case["tuning"] = {"budget": 60, "candidates": [tried, tried | {"fate": "slower", "error": 0}]}
    page = show(result)
    assert "Nothing beats a.onnx" in page.texts("h1")[0]
    assert {"Candidates", "Layers of b.onnx against a.onnx", "Layers of a.onnx"} <= set(
        page.texts("h3")
    )
    assert {"Time along the model", "Error along the model"} <= set(page.texts("figcaption"))
    assert any(VISIBLE in text for text in page.texts("span.clipped"))
