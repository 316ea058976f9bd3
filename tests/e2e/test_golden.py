"""Checks every format of every saved result against the text kept in tests/golden.

After a change that is meant, UPDATE_GOLDEN=1 rewrites that text, and git shows what moved.
"""

import json
import os
import re
import shutil

import pytest
from conftest import ROOT

GOLDEN = ROOT / "tests/golden"
RESULTS = [*sorted((ROOT / "tests/fixtures").glob("result-*.json")), GOLDEN / "suite-before.json"]
FORMATS = ("text", "markdown", "csv", "junit", "gbench", "html")
SCRIPT_FORMATS = ("op-costs", "clip-backends", "image-ab")


def content_of_page(page):
    """Returns what the page says, without the script and style that draw it."""
    title, data = re.search(r'<h1>(.*?)</h1>.*id="data">(.*?)</script>', page, re.S).groups()
    return title + "\n" + re.sub(r'(?<=[]}], )(?=["{[])', "\n", json.dumps(json.loads(data))) + "\n"


def check(path, text):
    text = text.replace(" \n", "\n")
    if os.environ.get("UPDATE_GOLDEN"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    assert text == path.read_text()


def check_formats(infermeter, tmp_path, result, name, formats):
    for form in formats:
        outcome = infermeter("report", result, "-o", f"{form}:{form}", save=False)
        text = (tmp_path / form).read_text() if outcome.status == 0 else outcome.stderr
        is_page = form == "html" and outcome.status == 0
        check(GOLDEN / name / f"{form}.txt", content_of_page(text) if is_page else text)


@pytest.mark.parametrize("result", RESULTS, ids=lambda path: path.stem)
def test_a_result_renders_as_it_did(infermeter, tmp_path, result):
    shutil.copy(result, tmp_path)
    check_formats(infermeter, tmp_path, result.name, result.stem, FORMATS + SCRIPT_FORMATS)


@pytest.mark.parametrize("statistic", ["median", "mean"])
def test_saved_results_are_judged_as_they_were(infermeter, tmp_path, statistic):
    files = [shutil.copy(GOLDEN / f"suite-{side}.json", tmp_path) for side in ("before", "after")]
    flags = ("--statistic", statistic, "--fail-if-slower", "5%", "--assert", "p95<1ms")
    outcome = infermeter("compare", *map(os.path.basename, files), *flags)
    name = f"compare-{statistic}"
    check(GOLDEN / name / "terminal.txt", f"{outcome.stdout}{outcome.stderr}{outcome.status}\n")
    if statistic == "median":
        timeless = outcome.result | {"started": "2026-01-01T00:00:00Z", "command": []}
        (tmp_path / "compared.json").write_text(json.dumps(timeless))
        check_formats(infermeter, tmp_path, "compared.json", name, FORMATS)
