"""`infermeter load` against the real servers that the scripts in tests/servers install."""

import shutil
import statistics

import pytest
from conftest import ROOT
from real_servers import kserve_server, llama_cpp, llama_cpp_timings, sglang

PROMPTS = ("--prompt-file", ROOT / "examples/suites/prompts.txt")


@pytest.mark.skipif(not shutil.which("micromamba"), reason="llama.cpp is installed by micromamba")
def test_llama_cpp(infermeter, tmp_path):
    log = tmp_path / "server.log"
    with llama_cpp("mini", log) as port:

        def chat(*flags):
            return infermeter("load", f"127.0.0.1:{port}", "--api", "chat", *PROMPTS, *flags).ok()

        both = ("--vary", "max_tokens=8,16", "--set", "ignore_eos=true", "--warmup", 0)
        outcome = chat(*both, "--concurrency", "1,4")
        choices = chat("--set", "n=2,ignore_eos=true", "--max-tokens", 4, "--requests", 2)
        lengths = ("--input-tokens", "128,9000", "--output-tokens", 5, "--requests", 3)
        made_up = infermeter("load", f"127.0.0.1:{port}", *lengths)
    assert made_up.rows[0]["input_tokens"] == pytest.approx(3 * 128, rel=0.03)
    assert made_up.rows[0]["output_tokens"] == 3 * 5
    assert made_up.result["cases"][1]["contenders"][0]["error"].startswith("context-length")
    for case in outcome.result["cases"]:
        rows = case["contenders"]
        assert [(row["requests"]["ok"], row["requests"]["failed"]) for row in rows] == [(12, 0)] * 2
        assert [row["output_tokens"] for row in rows] == [96, 192]
        assert all(0 < row["cached_tokens"] < row["input_tokens"] for row in rows)
    assert choices.rows[0]["output_tokens"] == 2 * 2 * 4
    # bench/server_truth.py holds this to a few percent, on a quiet machine.
    own = [seconds / 15 for _, seconds, tokens in llama_cpp_timings(log)[:24] if tokens == 16]
    tpot = outcome.rows[1]["metrics"]["tpot"]["median"]
    assert tpot == pytest.approx(statistics.median(own), rel=0.5)


@pytest.mark.slow
def test_mlserver_and_triton_give_the_same_tensors(infermeter):
    with kserve_server("mlserver") as first, kserve_server("triton") as second:
        flags = ("--api", "kserve", "--shape", "1x8", "--batch", "1,4", "--requests", 20)
        urls = (f"127.0.0.1:{first}", f"127.0.0.1:{second}")
        outcome = infermeter("load", *urls, *flags, "--check-answers")
    assert outcome.agrees()
    for row in outcome.result["cases"][1]["contenders"]:
        assert (row["requests"]["ok"], row["inputs"][0]["shape"]) == (20, [4, 8])


@pytest.mark.slow
def test_sglangs_ernie_image(infermeter):
    with sglang() as port:
        flags = ("--width", 128, "--height", 128, "--steps", 4, "--vary", "use_pe=false,true")
        outcome = infermeter("load", f"127.0.0.1:{port}", *PROMPTS, *flags).ok()
    for row in outcome.rows:
        assert (row["requests"]["ok"], row["requests"]["failed"]) == (12, 0)
        assert row["metrics"]["server"]["median"] < row["metrics"]["latency"]["median"]
    assert not outcome.codes & {"no-effect", "image-size"}
