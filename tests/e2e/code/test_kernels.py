"""C++ functions as contenders."""

import subprocess
from pathlib import Path

import numpy as np
import onnx_models as models
import pytest
from conftest import PROGRAM, ROOT
from markdown_it import MarkdownIt

SCALE = """
#include <infermeter/kernel.hpp>
#include "factor.h"
INFERMETER_KERNEL(scale)(const infermeter::Call& call) {
  for (long i = 0; i < call.input(0).size(); ++i)
    call.output(0).as<float>()[i] = FACTOR * call.input(0).as<float>()[i];
}
"""
PROJECT = f"""
cmake_minimum_required(VERSION 3.20)
project(own CXX)
find_package(infermeter 0.1 REQUIRED)
add_library(kernels SHARED {ROOT}/tests/models/kernels.cpp)
target_link_libraries(kernels PRIVATE infermeter::kernel)
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """The kernels, as someone's own build makes them with the installed CMake package."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "CMakeLists.txt").write_text(PROJECT)
    prefix = f"-DCMAKE_PREFIX_PATH={Path(PROGRAM).parent.parent}"
    for command in (["cmake", "-G", "Ninja", ".", prefix], ["ninja"]):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "libkernels.so"


@pytest.fixture
def twice(tmp_path):
    ends = [models.value("x", [8, 4])], [models.value("y", [8, 4])]
    return models.save(tmp_path / "twice.onnx", [models.node("Add", ["x", "x"], ["y"])], *ends)


def agreement(outcome):
    return {one["contender"]: one["outputs"]["agree"] for one in outcome.case["comparisons"]}


def test_each_fault_costs_its_own_row_or_its_agreement(run, library, twice):
    names = "right in_place skips_one only_once past_end before_start crashes other_type rihgt"
    targets = [f"{library}:{name}" for name in names.split()]
    outcome = run(twice, *targets, "--names", "onnx," + names.replace(" ", ","))
    assert outcome.status == 1
    expected = {"right": True, "in_place": True, "skips_one": False, "only_once": False}
    assert agreement(outcome) == expected
    assert "input-changed" in outcome.codes
    errors = {row["name"]: row.get("error") for row in outcome.rows}
    assert "12 bytes past the end of output 0 (8x4 fp32)" in errors["past_end"]
    assert "4 bytes before the start of output 0" in errors["before_start"]
    assert "Aborted" in errors["crashes"]
    assert "another type" in errors["other_type"]
    assert "did you mean 'right'" in errors["rihgt"]


def test_a_kernel_gets_the_baselines_inputs_and_outputs(run, library, tmp_path):
    # A kernel's own inputs have these names too, but in the other order.
    nodes = [
        models.node("ReduceSum", ["input1", "axis"], ["sums"], keepdims=0),
        models.node("Mul", ["sums", "input0"], ["y"]),
    ]
    inputs = [models.value("input1", ["rows", 5]), models.value("input0", [1])]
    outputs, weights = [models.value("y", ["rows"])], {"axis": np.array([1])}
    model = models.save(tmp_path / "sums.onnx", nodes, inputs, outputs, weights)
    assert run(model, f"{library}:row_sums", "--batch", "3,7", "--repeats", 2).agrees()
    assert "there is no input 1" in run(f"{library}:row_sums", "--shape", "2x2").rows[0]["error"]


def test_declared_outputs_and_bytes_count(run, library):
    outcome = run(f"{library}:declared", f"{library}:right", "--shape", "16x2")
    assert outcome.agrees()
    for row in outcome.rows:
        found = row["efficiency"]
        assert found["bytes_per_second"] == pytest.approx(256 / row["metrics"]["latency"]["median"])
        assert found["in_cache"]
        assert found["ceiling"] > 0
    assert "GB/s" in outcome.stdout
    other = run(f"{library}:right", f"{library}:declared", "--shape", "32")
    assert "is 16x2 and the baseline's 32" in other.case["comparisons"][0]["outputs"]["reason"]


def test_lending_its_outputs_leaves_the_baselines_memory_whole(run, library):
    outcome = run(f"{library}:right", "--shape", "2048x4096", "--repeats", 1).ok()
    assert outcome.rows[0]["memory"]["host_peak_bytes"] > 2 * 2048 * 4096 * 4


def test_the_cache_notices_a_header_and_an_error_is_shown_as_it_is(run, twice, tmp_path):
    folder = tmp_path / "a $b #c"
    folder.mkdir()
    (folder / "scale.cpp").write_text(SCALE)
    target = f"{folder.name}/scale.cpp:scale"
    (folder / "factor.h").write_text("#define FACTOR (ONE + 1)\n")
    flags = ("--vary", "define.ONE=1,oops", "--set", "flags=-O0 -Wall", "-o", "summary.md")
    first = run(twice, target, *flags)
    assert list(agreement(first).values()) == [True]
    assert first.rows[2]["status"] == "failed"
    line = "\n    1 | #define FACTOR (ONE + 1)\n"
    assert line in first.stdout
    blocks = MarkdownIt().parse((tmp_path / "summary.md").read_text())
    assert [line in block.content for block in blocks if block.info == "text"] == [True]

    def again():
        outcome = run(twice, target, "--set", "define.ONE=1,flags=-O0 -Wall")
        return outcome.rows[1]["conversions"][0]["cached"], outcome.agrees()

    assert again() == (True, True)
    (folder / "factor.h").write_text("#define FACTOR (ONE + 2)\n")
    assert again() == (False, False)


@pytest.mark.parametrize("flags", ["-Llibs -lfactor", "-L libs -Wl,-l:libfactor.a"])
def test_the_cache_notices_a_static_library(run, twice, tmp_path, flags):
    (tmp_path / "SCALE.CPP").write_text(SCALE)
    (tmp_path / "factor.h").write_text("int factor();\n#define FACTOR factor()\n")
    (tmp_path / "libs").mkdir()

    def with_factor(factor):
        (tmp_path / "f.cpp").write_text(f"int factor() {{ return {factor}; }}\n")
        for command in ("c++ -fPIC -c f.cpp", "ar rcsD libs/libfactor.a f.o"):
            subprocess.run(command.split(), cwd=tmp_path, check=True)
        outcome = run(twice, f"SCALE.CPP:scale@flags={flags!r}")
        return outcome.rows[1]["conversions"][0]["cached"], outcome.agrees()

    assert [with_factor(n) for n in (2, 3, 2)] == [(False, True), (False, False), (True, True)]


def test_tune_searches_defines_and_keeps_the_library(infermeter, tmp_path):
    (tmp_path / "scale.cpp").write_text("#include <unistd.h>\n" + SCALE)
    (tmp_path / "factor.h").write_text("#define FACTOR (usleep(WAIT), WAIT > 0 ? 2 : 3)\n")
    flags = ("--set", "define.WAIT=4000", "--vary", "define.WAIT=0,100", "--shape", 1)
    outcome = infermeter("tune", "scale.cpp:scale", *flags, "--keep", "best", "--device", "cpu")
    tuning = outcome.ok().case["tuning"]
    assert [one["fate"] for one in tuning["candidates"]] == ["wrong", "winner"]
    assert sorted(path.suffix for path in (tmp_path / "best").iterdir()) == [
        ".json",
        ".sh",
        ".sha256",
        ".so",
    ]


def test_bad_targets_and_keys_are_explained(run, tmp_path):
    (tmp_path / "k.cpp").write_text(SCALE)
    (tmp_path / "k.so").write_text("text")
    assert run("k.cpp").refused("k.cpp:mine")
    assert run("k.so:a").refused("not a shared library")
    assert run("./missing.cu:a").refused("missing.cu")
    assert run("k.cpp:scale@compiler=./none").refused("no C++ compiler")
    assert run("k.cpp:scale@flags=-O2 ; ls").refused("no shell")
    assert run("k.cpp:scale@flags=-MMD").refused("-MD")
    assert run("k.cpp:scale", "--energy").refused("NVIDIA GPU")


def test_each_timed_call_can_follow_a_wait(run, tmp_path):
    (tmp_path / "scale.cpp").write_text("#include <cstdio>\n#include <ctime>\n" + SCALE)
    (tmp_path / "factor.h").write_text("""
        inline int note() {
          timespec now;
          clock_gettime(CLOCK_MONOTONIC, &now);
          static FILE* log = fopen("calls", "a");
          fprintf(log, "%f\\n", now.tv_sec + now.tv_nsec / 1e9);
          return fflush(log);
        }
        #define FACTOR note()
    """)
    outcome = run("scale.cpp:scale", "--shape", 1, "--idle", "50ms").ok()
    assert outcome.case["idle"] == 0.05
    assert "after 50.0 ms idle" in outcome.unwrapped
    assert (np.diff(np.loadtxt(tmp_path / "calls")) >= 0.05).sum() >= outcome.rows[0]["calls"] == 10
    assert run("scale.cpp:scale", "--idle", "1s", "--timing", "pipelined").refused("pipelined")
