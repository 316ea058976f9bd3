"""Each `file.py:NAME` imports from its own tree. Most tests here need no PyTorch, and are quick."""

import json
import os
import subprocess
import sys

import pytest

FIND = """
import json, sys, sysconfig
from infermeter._adapters import checkout, user_code
sysconfig.get_config_vars()  # This loads a standard module whose name is in no list.
found = user_code.find(sys.argv[1])()
print(json.dumps([found, checkout.imports(), checkout.warnings()]))
"""
MODEL = "def build():\n    from net.layers import WHO\n    return WHO\n"

# Some editable installs put a finder first, which knows the file of every module.
EDITABLE = """
import importlib.util, os, sys
class Finder:
    def find_spec(self, name, path, target=None):
        base = os.path.join(os.environ["EDITABLE"], *name.split("."))
        for file in (base + "/__init__.py", base + ".py"):
            if name.partition(".")[0] == "net" and os.path.exists(file):
                return importlib.util.spec_from_file_location(name, file)
sys.meta_path.insert(0, Finder())
"""


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def make_checkout(top, layout="", target="net/model.py", init=True, marker=None):
    write(top / layout / "net/layers.py", f"WHO = {top.name!r}\n")
    write(top / target, MODEL)
    if init:
        write(top / layout / "net/__init__.py")
    if marker:
        write(top / marker)


def find(file, cwd, prelude="", **env):
    done = subprocess.run(
        [sys.executable, "-c", "import sys; del sys.path[0]\n" + prelude + FIND, f"{file}:build"],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in env.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("marker", [None, ".git"])
@pytest.mark.parametrize(
    ("layout", "target", "init", "rival"),
    [
        ("", "net/model.py", True, None),
        ("", "net/model.py", False, None),
        ("", "bench/model.py", True, None),
        ("", "net/model.py", True, "PYTHONPATH"),
        ("src", "src/net/model.py", True, "EDITABLE"),
        ("src", "bench/deep/model.py", True, None),
        ("libs/python", "model.py", True, "PYTHONPATH"),
        ("python", "bench/model.py", True, "EDITABLE"),
    ],
)
def test_each_checkout_gets_its_own_package(tmp_path, layout, target, init, rival, marker):
    branch = tmp_path / "branch"
    for top in (tmp_path / "main", branch):
        make_checkout(top, layout, target, init, marker)
    env = {rival: branch / layout} if rival else {}
    for name in ("main", "branch"):
        who, imports, warnings = find(
            f"../{name}/{target}", branch, EDITABLE if rival == "EDITABLE" else "", **env
        )
        assert (who, warnings) == (name, [])
        assert (branch / imports["net"]).resolve() == tmp_path / name / layout / "net"


@pytest.mark.parametrize("target", ["net/model.py", "bench/model.py"])
def test_a_checkout_within_the_other(tmp_path, target):
    outer, inner = tmp_path / "outer", tmp_path / "outer/trees/inner"
    for top in (outer, inner):
        make_checkout(top, target=target, marker=".git")
    assert find(inner / target, outer)[0] == "inner"
    assert find(outer / target, inner)[0] == "outer"


def test_an_installed_copy_gives_way(tmp_path):
    make_checkout(tmp_path / "site-packages")
    make_checkout(tmp_path / "main", "src", "bench/model.py")
    assert find("main/bench/model.py", tmp_path, PYTHONPATH=tmp_path / "site-packages")[0] == "main"


def test_only_one_checkout_has_an_init_file(tmp_path):
    make_checkout(tmp_path / "main", init=False)
    make_checkout(tmp_path / "branch")
    assert find("../main/net/model.py", tmp_path / "branch")[0] == "main"


def test_the_tree_does_not_hide_unrelated_packages(tmp_path):
    write(tmp_path / "site-packages/tool/__init__.py", "WHO = 'installed'\n")
    for file in (".git", "net/__init__.py", "net/tool.py", "tool/example.py", "colorsys.py"):
        write(tmp_path / "main" / file)
    text = "from colorsys import ONE_THIRD\nfrom tool import WHO\nbuild = lambda: WHO\n"
    write(tmp_path / "main/net/zoo/model.py", text)
    found = find("main/net/zoo/model.py", tmp_path, PYTHONPATH=tmp_path / "site-packages")
    assert found == ["installed", {"model": "main/net/zoo/model.py"}, []]


def test_a_package_that_the_tree_lacks_is_pointed_out(tmp_path):
    write(tmp_path / "main/model.py", MODEL)
    make_checkout(tmp_path / "branch")
    who, imports, (warning,) = find("../main/model.py", tmp_path / "branch")
    assert (who, imports["net"], warning["code"]) == ("branch", "net", "outside-import")


def make_models(tmp_path):
    for name, gain in (("main", 2), ("branch", 3)):
        write(tmp_path / name / "net/__init__.py")
        write(tmp_path / name / "net/layers.py", f"def block(x):\n    return x * {gain}\n")
        write(tmp_path / name / "net/model.py", "from net.layers import block\n")
    targets = ["main/net/model.py:block", "branch/net/model.py:block"]
    return [*targets, "--shape", "1x4"], {"PYTHONPATH": str(tmp_path / "branch")}


def test_the_result_says_where_each_package_came_from(run, tmp_path):
    arguments, env = make_models(tmp_path)
    outcome = run(*arguments, env=env).ok()
    assert [row["imports"]["net"] for row in outcome.rows] == ["main/net", "branch/net"]
    assert outcome.case["comparisons"][0]["outputs"]["rel_l2"] == pytest.approx(0.5)


@pytest.mark.slow
def test_each_checkout_has_its_own_export(run, tmp_path):
    arguments, env = make_models(tmp_path)
    outcome = run(*arguments, "--set", "backend=onnxruntime", env=env).ok()
    exports = [row["conversions"][0] for row in outcome.rows]
    assert [export["imports"]["net"] for export in exports] == ["main/net", "branch/net"]
    assert outcome.case["comparisons"][0]["outputs"]["rel_l2"] == pytest.approx(0.5)
