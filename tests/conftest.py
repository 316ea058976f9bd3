"""Runs the installed program as a user would. INFERMETER names another copy of it."""

import dataclasses
import functools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from scripted_server import Server

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("INFERMETER", str(Path(sys.executable).parent / "infermeter"))
TORCH_MODELS = ROOT / "tests/models/torch_models.py"
# These need no runtime, and reach the HTTP client, the commands and every format.
SANITIZED = ("test_load.py", "test_load_workloads.py", "test_golden.py")
QUICK = ("--iterations", "10", "--warmup", "1")

# A shell's background job ignores Ctrl-C and one under nohup a hang-up, and some tests send them.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@dataclasses.dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    result: dict | None

    @property
    def case(self):
        assert self.result, self.stderr
        return self.result["cases"][0]

    @property
    def rows(self):
        return self.case["contenders"]

    @property
    def unwrapped(self):
        """The output on one line, since where lines wrap depends on the host's CPU name."""
        return " ".join(self.stdout.split())

    @property
    def all_codes(self):
        return {warning["code"] for warning in self.case["warnings"]}

    @property
    def codes(self):
        """Leaves out the warnings that other tests cause by running beside this one."""
        return self.all_codes - {"host-busy", "bimodal", "medians-disagree"}

    def ok(self):
        assert self.status == 0, self.stdout + self.stderr
        return self

    def agrees(self):
        comparisons = [c for case in self.ok().result["cases"] for c in case["comparisons"]]
        return bool(comparisons) and all(c["outputs"]["agree"] for c in comparisons)

    def refused(self, *words):
        """Bad input: status 2, one message that has all of `words`, and nothing else."""
        assert self.status == 2, self.stdout + self.stderr
        assert self.stdout == ""
        (line,) = (line for line in self.stderr.splitlines() if line.startswith("error: "))
        assert "Traceback" not in self.stderr
        return all(word in line for word in words) or pytest.fail(line)


def without_extras(schema):
    """The published schema lets later releases add fields. Ours must all be described in it."""
    if isinstance(schema, list):
        return [without_extras(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {key: without_extras(value) for key, value in schema.items()}
    if schema.get("type") == "object" and "properties" in schema:
        strict.setdefault("additionalProperties", False)
    return strict


@functools.cache
def strict_validator():
    """Gives None where jsonschema is not installed, as on a machine that only runs tests/gpu."""
    try:
        import jsonschema
    except ImportError:
        return None
    schema = without_extras(json.loads((ROOT / "docs/result.schema.json").read_text()))
    validator = jsonschema.validators.validator_for(schema)
    validator.check_schema(schema)
    return validator(schema)


def read_result(path):
    result = json.loads(Path(path).read_text())
    if validator := strict_validator():
        validator.validate(result)
    return result


@pytest.fixture
def infermeter(tmp_path):
    """Runs a command in the test's own folder. Measuring commands also save their result."""

    def invoke(*arguments, env=None, save=True):
        saved = tmp_path / "saved.json"
        saved.unlink(missing_ok=True)
        command = [PROGRAM, *map(str, arguments), *(["-o", str(saved)] if save else [])]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | {"INFERMETER_CACHE": str(tmp_path / "cache")} | (env or {}),
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        result = read_result(saved) if saved.exists() else None
        return Outcome(done.returncode, done.stdout, done.stderr, result)

    return invoke


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def run(infermeter):
    """A brief `infermeter run` on the CPU."""
    return lambda *arguments, **options: infermeter(
        "run", "--device", "cpu", *QUICK, *arguments, **options
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    report = subprocess.run([PROGRAM, "doctor"], capture_output=True, text=True, check=True).stdout
    for item in items:
        if item.path.name in SANITIZED:
            item.add_marker(pytest.mark.sanitized)
        if "gpu" in item.path.parts[-2:-1] and "cuda:0" not in report:
            item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU"))
