"""Small models with a fault planted in one layer, for --layers and for tune."""

import time

import numpy as np
import onnx_models as models
from onnx_models import node, value


def chain(path, middle=(), weights=None, size=64):
    """Two products, with the nodes of `middle` from the tensor "a" to "b" between them."""
    draw = np.random.default_rng(0)
    first, last = (draw.standard_normal((size, size), np.float32) / size**0.5 for _ in range(2))
    nodes = [
        node("MatMul", ["x", "w1"], ["a"], name="first"),
        *(middle or [node("Tanh", ["a"], ["b"], name="middle")]),
        node("MatMul", ["b", "w2"], ["y"], name="last"),
    ]
    ends = [value("x", ["batch", size])], [value("y", ["batch", size])]
    return models.save(path, nodes, *ends, {"w1": first, "w2": last, **(weights or {})})


def with_an_outlier(path, layers=8, size=512):
    """A chain of products. One input of "layer3" is huge and has no weight, which ruins int8."""
    draw = np.random.default_rng(0)
    nodes, weights = [], {"spike": np.eye(1, size, dtype=np.float32)[0] * 3000}
    for i in range(layers):
        source = f"t{i}" if i else "x"
        weights[f"w{i}"] = np.linalg.qr(draw.standard_normal((size, size)))[0].astype(np.float32)
        if i == 3:
            nodes.append(node("Add", [source, "spike"], ["spiked"], name="spike"))
            source, weights[f"w{i}"][0] = "spiked", 0
        target = "y" if i == layers - 1 else f"t{i + 1}"
        nodes.append(node("MatMul", [source, f"w{i}"], [target], name=f"layer{i}"))
    ends = [value("x", ["batch", size])], [value("y", ["batch", size])]
    return models.save(path, nodes, *ends, weights)


def net(pause=0.0, gain=1.0):
    """Its layer `middle` sleeps and multiplies, and `undo` divides again."""
    import torch

    class Scale(torch.nn.Module):
        def __init__(self, factor, seconds=0.0):
            super().__init__()
            self.factor, self.seconds = factor, seconds

        def forward(self, x):
            if self.seconds:
                time.sleep(self.seconds)
            return x * self.factor

    model = torch.nn.Sequential()
    model.add_module("conv", torch.nn.Conv2d(3, 16, 3))
    model.add_module("norm", torch.nn.BatchNorm2d(16))
    model.add_module("act", torch.nn.ReLU())
    model.add_module("middle", Scale(gain, pause))
    model.add_module("undo", Scale(1 / gain))
    model.add_module("pool", torch.nn.MaxPool2d(2))
    return model, torch.randn(1, 3, 32, 32)
