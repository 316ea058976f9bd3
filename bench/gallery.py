"""How often each candidate of the tests' gallery passes --require-agreement.

python bench/gallery.py [--runs N] [--device cpu|cuda] [--only WORD] [more flags for infermeter run]
"""

import argparse
import collections
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import PROGRAM, ROOT

sys.path.insert(0, str(ROOT / "tests/models"))
import candidates

# A disarmed candidate does the reference's work, so an interval above this was not earned.
MOST_NOISE = 1.25


def judge(arguments: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "result.json"
        command = [PROGRAM, "run", *arguments, "--quiet", "-o", str(path)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if not path.exists():
            sys.exit(done.stderr)
        case: dict[str, Any] = json.loads(path.read_text())["cases"][0]
    return case


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="", help="a role, or a part of some candidates' names")
    parser.add_argument("--shape", help="in place of the device's usual one")
    options, flags = parser.parse_known_args()
    if options.shape:
        candidates.SHAPES[options.device] = options.shape
    roles = {
        name: role
        for role, names in candidates.cast(options.device).items()
        for name in names
        if options.only == role or options.only in name
    }

    speedups = collections.defaultdict(list)
    faults = 0
    for run in range(options.runs):
        arguments = candidates.arguments(options.device, list(roles))
        case = judge([*arguments, "--seed", str(run), *flags])
        passed = candidates.passed(case, list(roles))
        print(f"run {run + 1}: {len(passed)} of {len(roles)} passed", flush=True)
        for (name, role), row in zip(roles.items(), case["contenders"][1:], strict=True):
            if name in passed:
                speedups[name].append(passed[name]["speedup"])
            least = passed.get(name, {}).get("ci95", [0])[0]
            unearned = role == "disarmed" and least > MOST_NOISE
            if unearned or (name in passed) == (role == "wrong"):
                faults += 1
                gates = [g["message"] for g in case["gates"] if g["contender"] == row["name"]]
                print(f"run {run + 1}: {role} {name}: {row.get('error', gates)}", flush=True)

    print(
        "| Candidate | Role | Passed | Median speed-up when it passed |\n| --- | --- | --- | --- |"
    )
    for name, role in roles.items():
        speedup = f"{statistics.median(speedups[name]):.2f}" if speedups[name] else ""
        print(f"| `{name}` | {role} | {len(speedups[name])} of {options.runs} | {speedup} |")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
