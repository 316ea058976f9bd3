import json
import signal
import subprocess
from importlib.util import find_spec
from pathlib import Path

import onnx_models
import pytest
from conftest import PROGRAM, ROOT, read_result


@pytest.fixture
def folder(tmp_path):
    """Away from where the command runs, so that paths must start from the file."""
    models = tmp_path / "suites/models"
    models.mkdir(parents=True)
    for name in "ab":
        onnx_models.dense(models / f"{name}.onnx")
    return models.parent


def test_the_released_suite_runs_whole_in_the_order_of_its_file(infermeter, folder, server):
    text = (ROOT / "tests/fixtures/suite-v1.toml").read_text()
    (folder / "s.toml").write_text(text.replace("PORT", str(server.port)))
    plan = infermeter("suite", "suites/s.toml", "--dry-run", save=False).ok()
    assert "entries: 5, cases: 7" in plan.stdout
    assert not server.requests
    assert not (folder / "out").exists()

    outcome = infermeter("suite", "suites/s.toml", save=False).ok()
    result = read_result(folder / "out/result.json")
    assert [case["name"] for case in result["cases"]] == [
        "kernels: silu dim=32", "kernels: copy dim=32", "dense: batch=1", "dense: batch=2",
        "load 1: concurrency=1", "models/a.onnx@threads=1", "models/b.onnx@threads=1",
    ]  # fmt: skip
    dense = result["cases"][2]
    assert [row["name"] for row in dense["contenders"][:2]] == [
        "a.onnx threads=1 optimization=off",
        "a.onnx threads=1 optimization=all",
    ]
    assert [gate["outcome"] for gate in dense["gates"]] == ["pass"] * 8
    body = server.bodies[-1]
    assert (body["note"], body["digits"], body["extra"]) == ("a, b", "12", {"deep": [1, 2]})
    assert server.requests[-1][1]["Authorization"] == "Bearer hunter2hunter2"
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["result.json", "tables"]
    assert "hunter2" not in plan.stdout + outcome.stdout + outcome.stderr + json.dumps(result)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("bacth = 1", ["line 6", "did you mean 'batch'"]),
        ("batch = 0", ["line 6", "--batch"]),
        ("max-time = 'soon'", ["line 6", "soon"]),
        ("timing = ['compute', 'pipelined']", ["line 6", "one value"]),
        ("no-trace = 'yes'", ["line 6", "true or false"]),
        ("image-size = [560, 480]", ["line 6", "560x480"]),
        ("vary.thread = [1, 2]", ["line 6", "threads"]),
        ("device = 'gpu'", ["line 6", "gpu"]),
        ("batch = ", ["line 6"]),
        ("é = 1", ["line 6"]),
        ("output = 'x.json'", ["line 6", "top of the file"]),
        ("[[run]]\ntarget = 'models/*.engine'", ["line 7", "no file matches"]),
        ("[[run]]\ntarget = 'gone.onnx'", ["line 7", "does not exist"]),
        ("[[ops]]\nops = 'relu'", ["line 7", "relu"]),
        ("fail-if-slower = '2%'", ["line 6", "baseline and a contender"]),
        ("[[laod]]", ["line 6", "did you mean 'load'"]),
        ("[[ops]]\nname = 'first'", ["line 6", "another entry"]),
    ],
)
def test_a_mistake_is_named_with_its_line_before_anything_runs(
    infermeter, folder, server, mistake, words
):
    lines = ["[[load]]", f"url = '{server.url}'", "[[run]]", "name = 'first'"]
    text = "\n".join([*lines, "target = 'models/a.onnx'", mistake, "[defaults]", "prompt = 'x'"])
    (folder / "s.toml").write_text(text)
    assert infermeter("suite", "suites/s.toml").refused("suites/s.toml", *words)
    assert not server.requests


RUN = "[[run]]\ntarget = 'a.onnx'\n"
OPS = "[[ops]]\nname = 'n'\n"
LOAD = "[[load]]\nurl = '{url}'\nprompt = 'hi'\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (RUN + "batch-size = 'q'", 3),
        (RUN + "statistic = 'mode'", 3),
        (RUN + "shape = '1x3:fp7'", 3),
        (RUN + "shape = '(1'", 3),
        (RUN + "shape = ['u=1x2,1x3', 'v=1,2,3']", 3),
        (RUN + "image-size = 'q'", 3),
        (RUN + "input = 'x=gone.npy'", 3),
        (RUN + "vary = 'threads=1,,2'", 3),
        (RUN + "set.cuda_graph = 'maybe'", 3),
        (RUN + "set.threads = 1\nvary.optimization = ['lots']", 4),
        (RUN + "assert = 'p96<1s'", 3),
        (RUN + "require-agreement = true", 3),
        (RUN + "pytorch-model = 'gone.pt'", 3),
        (RUN + "fp16 = true", 3),
        ("[defaults]\nbatch = 0\n" + RUN, 2),
        ("[[run]]\ntarget = 's.toml'", 2),
        ("[[run]]\ntarget = 'a.onnx@threads=1,zz'", 2),
        ("[[run]]\nname = 'n'", 1),
        (OPS + "dtype = 'fp8'", 3),
        (OPS + "dims = [8, 16]\nsoak = '1s'", 4),
        (LOAD + "arrivals = 'even'", 4),
        (LOAD + "concurrency = 1000000", 4),
        (LOAD + "rate = 'q'", 4),
        (LOAD + "max-tokens = 3", 4),
        (LOAD + "guidance-scale = 'q'", 4),
        (LOAD + "slo = 'q'", 4),
        (LOAD + "slo = 'ttft=1s'", 4),
        (LOAD + "threads = 5000", 4),
        (LOAD + "max-error-rate = 2", 4),
        (LOAD + "header = 'nocolon'", 4),
        (LOAD + "api-key-env = 'NOT_SET_ANYWHERE'", 4),
        (LOAD + "unset = 'zzz'", 4),
        (LOAD + "set = 'size.a.b=1'", 4),
        (LOAD + "cacert = 'gone.pem'", 4),
        (LOAD + "prompt-file = 'gone.txt'", 4),
        (LOAD + "prompt-file = 's.toml'\nencoding = 'zzz'", 5),
        (LOAD + "server-url = 'ftp://127.0.0.1'", 4),
        (LOAD + "server-url = 'http://[::1'", 4),
        ("[[load]]\nurl = '{url}'\nbody = 'gone.json'", 3),
    ],
)
def test_an_error_from_any_layer_is_traced_to_its_line(infermeter, folder, text, line):
    # A dry run sends nothing, so no server is needed.
    (folder / "models/s.toml").write_text(text.replace("{url}", "http://127.0.0.1:9"))
    outcome = infermeter("suite", "suites/models/s.toml", "--dry-run", save=False)
    assert outcome.refused(f"s.toml, line {line}: ")


def test_a_value_is_not_looked_for_in_the_random_order_seed(infermeter, folder):
    (folder / "models/s.toml").write_text(RUN + "set.threads = 0")
    for _ in range(10):
        assert infermeter("suite", "suites/models/s.toml").refused("line 3: threads")


def test_resuming_keeps_finished_cases_and_measures_changed_ones_again(folder, server, infermeter):
    (folder / "s.toml").write_text(f"""
        defaults = {{ device = "cpu", iterations = 10 }}
        [[run]]
        targets = "models/*.onnx"
        separately = true
        [[load]]
        url = "{server.url}"
        prompt = "x"
        requests = 40
        set.delay = 0.02
    """)
    command = ["suite", folder / "s.toml", "-o", folder / "r.json"]
    with subprocess.Popen([PROGRAM, *command], stdout=subprocess.DEVNULL) as job:
        server.on_request = lambda _: len(server.bodies) == 10 and job.send_signal(signal.SIGINT)
    assert job.returncode == 130
    before = read_result(folder / "r.json")["cases"]
    onnx_models.dense(folder / "models/b.onnx", scale=2)

    infermeter(*command, "--resume", save=False).ok()
    after = read_result(folder / "r.json")["cases"]
    assert after[0] == before[0]
    assert after[1]["plan_digest"] != before[1]["plan_digest"]
    assert after[2]["contenders"][0]["requests"]["ok"] == 40
    assert len(server.bodies) <= 42
    assert not list(folder.glob("*.journal"))


def test_resuming_measures_again_what_another_version_of_the_runtime_measured(folder, infermeter):
    (folder / "s.toml").write_text("""
        defaults = { device = "cpu", iterations = 10, repeats = 1 }
        [[run]]
        name = "model"
        target = "models/a.onnx"
        [[ops]]
        ops = "matmul"
        dims = 8
    """)
    saved = folder / "r.json"
    (library,) = Path(find_spec("onnxruntime").origin).parent.glob("capi/libonnxruntime.so.*")
    # The version is read from the library's name, so another name stands for another version.
    other = folder / "libonnxruntime.so.1.99.0"
    other.write_bytes(library.read_bytes())

    def resume(library):
        env = {"INFERMETER_ONNXRUNTIME": str(library)}
        outcome = infermeter("suite", folder / "s.toml", "--resume", "-o", saved, env=env).ok()
        return outcome.result, "model is measured again" in outcome.stderr

    first, _ = resume(library)
    for same in (library, folder / "missing.so"):
        assert resume(same)[0]["cases"] == first["cases"]
    changed, said = resume(other)
    assert said
    assert changed["cases"][0]["contenders"] != first["cases"][0]["contenders"]
    assert changed["cases"][1] == first["cases"][1]

    # A result of the first release tells only the versions.
    first["cases"][0]["plan_digest"] = first["cases"][0]["plan_digest"].partition("-")[0]
    saved.write_text(json.dumps(first))
    assert resume(library)[0]["cases"] == first["cases"]
    older = first["environment"] | {"runtimes": {"onnxruntime": "1.2.3"}}
    saved.write_text(json.dumps(first | {"environment": older}))
    again, said = resume(library)
    assert said
    assert again["environment"]["runtimes"] == first["environment"]["runtimes"]


def test_an_entry_that_cannot_start_costs_only_its_rows(infermeter, folder):
    (folder / "s.toml").write_text(
        "[[ops]]\ndevice = 'cuda:99'\nops = 'silu'\ndims = 8\n"
        "[[run]]\ntarget = 'models/a.onnx'\ndevice = 'cpu'\niterations = 5"
    )
    outcome = infermeter("suite", "suites/s.toml")
    assert outcome.status == 1
    assert [case["contenders"][0]["status"] for case in outcome.result["cases"]] == ["failed", "ok"]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples/suites").glob("*.toml")), ids=lambda p: p.stem
)
def test_the_shipped_suites_are_sound(infermeter, path):
    assert "entries: " in infermeter("suite", path, "--dry-run", save=False).ok().stdout
