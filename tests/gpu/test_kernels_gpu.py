"""CUDA kernels as contenders, and energy."""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAM, QUICK, ROOT

KERNELS = ROOT / "examples/kernels"
MINE = f"{KERNELS}/softmax.cu:mine"
FAULTS = """
#include <infermeter/kernel.hpp>
__global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
INFERMETER_KERNEL(k)(const infermeter::Call& call) {
  twice<<<1, THREADS, 0, call.stream()>>>(call.input(0).as<float>(), call.output(0).as<float>());
}
"""
SCALE = """
#include <infermeter/kernel.hpp>
#include "factor.h"
__global__ void scale(const float* x, float* y, float by) { y[threadIdx.x] = by * x[threadIdx.x]; }
INFERMETER_KERNEL(k)(const infermeter::Call& call) {
  const auto x = call.input(0), y = call.output(0);
  scale<<<1, 32, 0, call.stream()>>>(x.as<float>(), y.as<float>(), FACTOR);
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.24)
project(own CXX CUDA)
find_package(infermeter REQUIRED)
add_library(kernels SHARED scale.cu)
target_link_libraries(kernels PRIVATE infermeter::kernel)
"""


@pytest.fixture
def call(tmp_path):
    return lambda *words: subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize("timing", ["compute", "end-to-end"])
def test_a_softmax_agrees_and_a_planted_mistake_does_not(infermeter, timing):
    others = (MINE, f"{MINE}@cuda_graph=on", f"{MINE}@define.FORGET_OTHER_THREADS=1")
    flags = ("--shape", "4096x4096", "--timing", timing, *QUICK)
    outcome = infermeter("run", f"{KERNELS}/softmax.py:reference", *others, *flags).ok()
    assert [one["outputs"]["agree"] for one in outcome.case["comparisons"]] == [True, True, False]
    share = outcome.rows[1].get("efficiency", {}).get("share")
    assert 0.3 < share < 1.2 if timing == "compute" else share is None


def test_a_write_out_of_bounds_and_a_refused_launch_cost_their_rows(infermeter, tmp_path):
    (tmp_path / "k.cu").write_text(FAULTS)
    flags = ("--vary", "define.THREADS=32,33,2048", "--shape", 32, *QUICK)
    right, beyond, refused = infermeter("run", "k.cu:k", *flags).rows
    assert right["status"] == "ok"
    assert "4 bytes past the end of output 0" in beyond["error"]
    assert "invalid" in refused["error"]


def test_a_library_of_ones_own_and_a_revision_run_on_the_gpu(infermeter, call, tmp_path):
    (tmp_path / "scale.cu").write_text(SCALE)
    (tmp_path / "factor.h").write_text("#define FACTOR 2\n")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    call("git", "init")
    call("git", "add", ".")
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "a")
    call("cmake", "-G", "Ninja", "-B", "own", f"-DCMAKE_PREFIX_PATH={Path(PROGRAM).parent.parent}")
    call("cmake", "--build", "own")
    (tmp_path / "factor.h").write_text("#define FACTOR 3\n")
    targets = ("own/libkernels.so:k", "scale.cu:k@rev=HEAD", "scale.cu:k@rev=.")
    outcome = infermeter("run", *targets, "--shape", 32, *QUICK).ok()
    assert [row["kernels"]["count"] for row in outcome.rows] == [1, 1, 1]
    assert [one["outputs"]["agree"] for one in outcome.case["comparisons"]] == [True, False]


def test_the_cache_notices_a_static_library_under_nvcc(infermeter, call, tmp_path):
    (tmp_path / "SCALE.CU").write_text(SCALE)
    (tmp_path / "factor.h").write_text("int factor();\n#define FACTOR factor()\n")

    def is_cached(factor):
        (tmp_path / "f.cpp").write_text(f"int factor() {{ return {factor}; }}\n")
        call("c++", "-fPIC", "-c", "f.cpp")
        call("ar", "rcsD", "libfactor.a", "f.o")
        target = "SCALE.CU:k@flags='-lineinfo -L. -lfactor'"
        return (
            infermeter("run", target, "--shape", 32, *QUICK)
            .ok()
            .rows[0]["conversions"][0]["cached"]
        )

    assert [is_cached(factor) for factor in (2, 3, 2)] == [False, False, True]


def test_twice_the_work_takes_more_energy(infermeter, tmp_path):
    source = "def work(x, times=1):\n    for _ in range(times):\n        y = x @ x\n    return y\n"
    (tmp_path / "m.py").write_text(source)
    flags = ("--vary", "arg.times=1,2", "--shape", "2048x2048", "--energy", "--repeats", 1, *QUICK)
    outcome = infermeter("run", "m.py:work", *flags).ok()
    energy, net = (one for one in outcome.case["comparisons"] if "energy" in one["metric"])
    assert energy["speedup"] == pytest.approx(0.5, rel=0.1)
    assert net["verdict"] == "slower"
    assert "x more" in outcome.stdout


def test_a_launched_server_has_joules_for_a_token(infermeter):
    command = f"{sys.executable} {ROOT}/tests/models/launched_server.py {{port}} gpu 1"
    flags = ("--api", "chat", "--input-tokens", 16, "--output-tokens", 8, "--requests", 10)
    (row,) = infermeter("load", "--launch", command, *flags, "--energy").ok().rows
    metrics = {name: figures["median"] for name, figures in row["metrics"].items()}
    assert metrics["token_energy"] == pytest.approx(metrics["energy"] / 8)
    # This server leaves the GPU idle.
    assert metrics["energy"] == pytest.approx(row["idle_watts"] * metrics["latency"], rel=0.5)
