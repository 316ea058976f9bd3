import importlib.util

from conftest import QUICK, ROOT

NET = f"{ROOT}/tests/models/layered.py:net"


def test_layers_have_their_kernels_and_an_overflow_is_named(infermeter):
    contenders = NET, f"{NET}@cuda_graph=on", f"{NET}@dtype=fp16"
    flags = "--set", "init.gain=1e6", "--device", "cuda", "--layers"
    outcome = infermeter("run", *QUICK, *contenders, *flags).ok()
    for row in outcome.rows:
        layers = {layer["name"]: layer for layer in row["layers"]}
        assert all(layers[name]["kernels"] for name in ("conv", "norm", "middle", "pool"))
    graph, half = (comparison["layers"] for comparison in outcome.case["comparisons"])
    assert min(graph["matched"]) > 0.9
    assert (half["jump"]["layer"], half["jump"]["cause"]) == ("middle", "overflow")


def test_what_tune_keeps_runs_as_a_graph(infermeter, tmp_path):
    import torch

    axes = "--vary", "dtype=fp32", "--vary", "compile=off", "--vary", "layout=channels_last"
    outcome = infermeter("tune", NET, *axes, "--device", "cuda", "--keep", "best").ok()
    assert outcome.rows[1]["settings"]["cuda_graph"] == "on"
    spec = importlib.util.spec_from_file_location("kept", tmp_path / "best/load.py")
    spec.loader.exec_module(kept := importlib.util.module_from_spec(spec))
    replay = kept.load()
    plain = torch.export.load(tmp_path / "best" / kept.KEPT["model"]).module()
    for image in torch.randn(2, 1, 3, 32, 32):
        assert torch.allclose(replay(image)[0], plain(image.cuda())[0], atol=1e-4)
