"""Offers a result as Python values. Its tables and pages come from the program."""

import dataclasses
import functools
import html
import json
import os
import tempfile
from typing import Any

from . import _program
from ._errors import GateError, MeasurementError

_FACTS = ("backend", "device", "precision", "status", "error")
_RATES = ("throughput", "goodput", "tokens_per_second")
_STATISTICS = ("median", "mean", "std", "min", "max", "p90", "p95", "p99")


@dataclasses.dataclass(frozen=True)
class Accuracy:
    """Gives each side's share of true labels, and the interval of the contender's gain."""

    rows: int
    baseline: float
    contender: float
    ci95: tuple[float, float]


@dataclasses.dataclass(frozen=True)
class Comparison:
    """`speedup` is the baseline's time over the contender's. It is no win if the outputs differ.

    `doubt` says why the verdict is inconclusive, with a word such as "few-rounds".
    """

    case: str
    baseline: str
    contender: str
    metric: str
    speedup: float
    ci95: tuple[float, float] | None
    verdict: str
    outputs_agree: bool | None
    doubt: str | None = None
    rule: str | None = None
    rows: int | None = None
    rows_agreeing: int | None = None
    accuracy: Accuracy | None = None

    @property
    def wins(self) -> bool:
        """Tells whether the contender is faster, and its outputs are not known to differ."""
        return self.verdict == "faster" and self.outputs_agree is not False


def _outputs(found: dict[str, Any]) -> dict[str, Any]:
    fields = {name: found.get(name) for name in ("rule", "rows", "rows_agreeing")}
    if known := found.get("accuracy"):
        shares = (known[name] for name in ("rows", "baseline", "contender"))
        fields["accuracy"] = Accuracy(*shares, ci95=tuple(known["ci95"]))  # type: ignore[misc]
    return fields | {"outputs_agree": found.get("agree")}


def _comparisons(case: dict[str, Any]) -> list[Comparison]:
    return [
        Comparison(
            case["name"],
            *(found[name] for name in ("baseline", "contender", "metric", "speedup")),
            ci95=tuple(found["ci95"]) if "ci95" in found else None,
            verdict=found["verdict"],
            doubt=found.get("doubt"),
            **_outputs(found.get("outputs", {})),
        )  # type: ignore[misc]
        for found in case["comparisons"]
    ]


def _record(case: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    record = {f"set.{key}": value for key, value in row["settings"].items()}
    record = {"case": case["name"], **case["params"], "contender": row["name"], **record}
    record |= {name: row[name] for name in _FACTS + _RATES if name in row}
    for name, metric in row["metrics"].items():
        record |= {f"{name}_{figure}": metric[figure] for figure in _STATISTICS if figure in metric}
    record |= row.get("memory", {})
    if "requests" in row:
        record |= {f"requests_{name}": row["requests"][name] for name in ("ok", "failed")}
    for found in _comparisons(case):
        if (found.contender, found.metric) == (row["name"], case.get("metric", "latency")):
            record |= {name: getattr(found, name) for name in ("baseline", "speedup", "verdict")}
            record |= dict(zip(("speedup_low", "speedup_high"), found.ci95 or (), strict=False))
            if found.outputs_agree is not None:
                record["outputs_agree"] = found.outputs_agree
            if found.rows is not None:
                record |= {"rows": found.rows, "rows_agreeing": found.rows_agreeing}
            if found.accuracy is not None:
                record["accuracy"] = found.accuracy.contender
                record["baseline_accuracy"] = found.accuracy.baseline
    return record


class Result:
    """Prints as its tables, and shows as the report in a notebook. Times are in seconds."""

    def __init__(self, text: str) -> None:
        self._text = text

    @functools.cached_property
    def data(self) -> dict[str, Any]:
        """Returns the result file's content, as its JSON Schema describes it."""
        data: dict[str, Any] = json.loads(self._text)
        return data

    @property
    def complete(self) -> bool:
        return bool(self.data["complete"])

    @property
    def cases(self) -> list[dict[str, Any]]:
        return list(self.data["cases"])

    @property
    def comparisons(self) -> list[Comparison]:
        return [found for case in self.cases for found in _comparisons(case)]

    @property
    def winner(self) -> dict[str, str] | None:
        """Returns the keys of the set-up that `tune` chose, or None if it chose none."""
        for case in self.cases:
            for row in case["contenders"]:
                if row["name"] == case.get("tuning", {}).get("winner"):
                    return dict(row["settings"])
        return None

    def to_records(self) -> list[dict[str, Any]]:
        """Returns a flat dict for each contender in each case, as `pandas.DataFrame` takes them."""
        return [_record(case, row) for case in self.cases for row in case["contenders"]]

    def check(self) -> "Result":
        """Raises if a gate failed, or else if a row did."""
        breaches = [
            f"{case['name']}: {gate['message']} ({gate['gate']})"
            for case in self.cases
            for gate in case.get("gates", ())
            if gate["outcome"] == "fail"
        ]
        if breaches:
            raise GateError("\n".join(breaches), self)
        failures = [
            f"{r['case']}: {r['contender']}: {r['error']}"
            for r in self.to_records()
            if "error" in r
        ]
        if failures:
            raise MeasurementError("\n".join(failures), self)
        return self

    def save(self, destination: str | os.PathLike[str]) -> None:
        """Writes to `[FORMAT:]FILE`, as `-o` does: "report.html" or "gbench:out.json"."""
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".json") as file:
            file.write(self._text)
            file.flush()
            _program.output_of(["report", file.name, "-o", os.fspath(destination)])

    def render(self, format: str) -> str:
        """Returns the result in one of the formats of `-o`, such as "markdown" or "html"."""
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "rendered")
            self.save(f"{format}:{path}")
            with open(path, encoding="utf-8", newline="") as file:
                return file.read()

    def __repr__(self) -> str:
        return self.render("text").rstrip()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        page = html.escape(self.render("html"))
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        attributes = f'title="infermeter report" sandbox="allow-scripts" style="{style}"'
        return f'<iframe {attributes} srcdoc="{page}"></iframe>'
