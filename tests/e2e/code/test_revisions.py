"""The key `rev`, which takes a target from a commit."""

import json
import os
import subprocess
import sys

import onnx_models as models
import pytest
from conftest import PROGRAM

MODEL = """
import torch
from net import layers

def build():
    weight = float(open("weights.txt").read()) * int(open("config.txt").read())
    return (lambda x: x * weight * layers.GAIN), torch.ones(1, 4)
"""
KERNEL = """
#include <infermeter/kernel.hpp>
#include <gain.h>
INFERMETER_KERNEL(k)(const infermeter::Call& call) {
  *call.output(0).as<float>() = GAIN * *call.input(0).as<float>();
}
"""
IMPORT = """
import json, sys
from infermeter._adapters import revision, user_code
revision.enter(*sys.argv[1:4])
print(json.dumps(user_code.find(sys.argv[4])()))
"""
EDITABLE = """
import importlib.machinery, os, sys
class Finder:
    def find_spec(self, name, path, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [os.environ["EDITABLE"]])
sys.meta_path.append(Finder())
"""


def git(folder, *words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *map(str, words)]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder, files):
    write(folder, files)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", *files or ["."])
    git(folder, "commit", "-q", "-m", "change")
    return git(folder, "rev-parse", "HEAD")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def errors(outcome):
    return [one["outputs"]["rel_l2"] for one in outcome.ok().case["comparisons"]]


def test_imports_and_files_follow_the_revision_and_nothing_is_touched(
    run, tmp_path, tmp_path_factory
):
    files = {"src/net/__init__.py": "", "src/net/layers.py": "GAIN = 1", "config.txt": "1"}
    first = commit(tmp_path, files)
    commit(tmp_path, {"src/net/layers.py": "GAIN = 2", "config.txt": "2"})
    write(tmp_path, {"src/net/layers.py": "GAIN = 3", "bench/model.py": MODEL, "weights.txt": "5"})
    git(tmp_path, "add", "src")
    before = snapshot(tmp_path)
    # A hook of git's sets that index, and an editable install such a path.
    env = {
        "INFERMETER_CACHE": str(tmp_path_factory.mktemp("cache")),
        "PYTHONPATH": str(tmp_path / "src"),
        "GIT_INDEX_FILE": str(tmp_path / ".git/index"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    outcome = run("bench/model.py:build", "--vary", "rev=HEAD~1,main,.", env=env)
    assert errors(outcome) == pytest.approx([3, 5])
    assert [row.get("commit") for row in outcome.rows][::2] == [first, None]
    assert env["INFERMETER_CACHE"] not in json.dumps(outcome.result)
    (tmp_path / "saved.json").unlink()
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("target", ["net.model:build", "{tree}/lib/net/model.py:build"])
def test_an_editable_install_gives_nothing_of_the_work_tree(tmp_path, target):
    work, tree = tmp_path / "work", tmp_path / "tree"
    for folder in (work, tree):
        model = "def build():\n    import helper\n    return helper.WHO\n"
        helper = f"WHO = {folder.name!r}"
        write(
            folder, {"lib/net/__init__.py": "", "lib/net/model.py": model, "lib/helper.py": helper}
        )

    def find():
        command = [sys.executable, "-c", EDITABLE + IMPORT, work, tree, tree]
        env = os.environ | {"EDITABLE": str(work / "lib")}
        command.append(target.format(tree=tree))
        return subprocess.run(command, cwd=work, env=env, capture_output=True, text=True)

    assert find().stdout == '"tree"\n'
    (tree / "lib/helper.py").unlink()
    assert "'helper' is in the work tree but not in this revision" in find().stderr


def test_headers_and_submodules_follow_the_revision(run, tmp_path):
    commit(tmp_path / "part", {"gain.h": "#define GAIN 1"})
    write(tmp_path, {"k.cpp": KERNEL})
    commit(tmp_path, {})
    commit(tmp_path / "part", {"gain.h": "#define GAIN 2"})
    flags = ("k.cpp:k", "--vary", "rev=HEAD,.", "--shape", 1, "--set")
    assert errors(run(*flags, "flags=-Ipart")) == pytest.approx([1])
    assert "from the work tree" in run(*flags, f"flags=-I{tmp_path}/part").rows[0]["error"]


def test_model_files_and_what_can_go_wrong(run, tmp_path):
    assert run(models.dense(tmp_path / "m.onnx"), "--set", "rev=HEAD").refused("a repository")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n"
    first = commit(tmp_path, {"big.onnx": pointer})
    git(tmp_path, "add", "m.onnx")
    commit(tmp_path, {"notes": ""})
    models.dense(tmp_path / "m.onnx", scale=2)
    outcome = run("m.onnx", "--vary", "rev=HEAD,.")
    assert errors(outcome) == pytest.approx([1])
    assert len(set(outcome.result["environment"]["models"].values())) == 2
    assert run("m.onnx@rev=HEAD~1").refused("has no file 'm.onnx'")
    assert run(models.dense(tmp_path / "new.onnx"), "--set", "rev=HEAD").refused("has no file")
    assert run("big.onnx@rev=HEAD~1").refused(f"{first[:10]}:big.onnx", "LFS")
    assert run("m.onnx@rev=mian").refused("'mian' is no revision")
    assert run("m.onnx@rev=--all").refused("is no revision")
    git(tmp_path, "clone", "-q", "--depth", 1, f"file://{tmp_path}", "clone")
    assert run("clone/m.onnx@rev=HEAD~1").refused("shallow", "fetch-depth")
    git(tmp_path / "clone", "branch", "-m", "feature")
    assert run("clone/m.onnx@rev=main").refused("origin/main")


def test_untracked_code_and_folders_do_not_lead_back_to_the_work_tree(tmp_path):
    script = """
import pathlib, layers
def build():
    beside = (pathlib.Path(__file__).resolve().parent / "config.txt").read_text()
    print("saw", beside, open("../config.txt").read(), layers.WHO, file=open("log", "w"))
    raise ValueError(open("log").read())
"""
    work = tmp_path / "work"
    commit(work, {"config.txt": "old", "layers.py": "WHO = 'old'"})
    (work / "layers.py").unlink()
    changes = {"config.txt": "new", "layers/__init__.py": "WHO = 'new'", "build/notes": ""}
    write(work, changes | {"bench.py": script})
    command = [PROGRAM, "run", "../bench.py:build@rev=HEAD"]
    env = os.environ | {"INFERMETER_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(command, cwd=work / "build", env=env, capture_output=True, text=True)
    assert "saw old old old" in " ".join((done.stdout + done.stderr).split())
    assert not (work / "build/log").exists()


def test_an_installed_copy_does_not_stand_in_for_the_revision(tmp_path):
    work, tree, installed = tmp_path / "work", tmp_path / "tree", tmp_path / "site-packages"
    write(installed, {"net.py": "build = lambda: 'installed'"})
    write(tree, {"src/net.py": "build = lambda: 'tree'"})

    def find():
        command = [sys.executable, "-c", IMPORT, work, tree, tree, "net:build"]
        env = os.environ | {"PYTHONPATH": str(installed)}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert find().stdout == '"tree"\n'
    (tree / "src/net.py").unlink()
    assert "not from the revision" in find().stderr


def test_a_module_comes_from_the_work_tree_and_not_from_its_installed_copy(run, tmp_path):
    source = "import torch\ndef build():\n    return (lambda x: x * {}), torch.ones(1, 4)\n"
    commit(tmp_path, {"src/net.py": source.format(1)})
    write(tmp_path, {"src/net.py": source.format(2), "site-packages/net.py": source.format(9)})
    env = {"PYTHONPATH": str(tmp_path / "site-packages")}
    assert errors(run("net:build", "--vary", "rev=HEAD,.", env=env)) == pytest.approx([1])


def test_a_tracked_link_and_untracked_weights_serve_each_revision(run, tmp_path):
    (tmp_path / ".gitignore").write_text("*.data\ncache\n")
    for version in (1, 2):
        (tmp_path / f"v{version}").mkdir()
        outside = {"save_as_external_data": True, "location": "m.data"}
        models.dense(tmp_path / f"v{version}/m.onnx", scale=version, **outside)
        (tmp_path / "current").unlink(missing_ok=True)
        (tmp_path / "current").symlink_to(f"v{version}")
        commit(tmp_path, {})
    for _ in range(2):
        assert errors(run("current/m.onnx", "--vary", "rev=HEAD~1,HEAD")) == pytest.approx([1])


def test_a_kernel_opens_the_revisions_files(run, tmp_path):
    gain = '#include <fstream>\n#define GAIN (std::ifstream("gain").get() - 48)'
    commit(tmp_path, {"k.cpp": KERNEL, "gain.h": gain, "gain": "1"})
    write(tmp_path, {"gain": "2"})
    flags = ("k.cpp:k", "--vary", "rev=HEAD,.", "--shape", 1, "--set", "flags=-I.")
    assert errors(run(*flags)) == pytest.approx([1])
