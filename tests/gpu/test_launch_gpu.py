"""The GPU memory of servers that `load` starts."""

import sys

from conftest import ROOT


def test_each_server_is_charged_its_own_gpu_memory(infermeter):
    command = f"{sys.executable} {ROOT}/tests/models/launched_server.py {{port}} gpu {{gib}}"
    flags = ("--vary", "gib=1,3", "--api", "chat", "--prompt", "x", "--requests", 10)
    small, large = infermeter("load", "--launch", command, *flags).ok().rows
    taken = [row["memory"]["gpu_peak_bytes"] / 2**30 for row in (small, large)]
    assert 1 < taken[0] < 2
    assert abs(taken[1] - taken[0] - 2) < 0.05
