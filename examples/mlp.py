"""A three-layer perceptron, small enough that launch costs and fusion show.

infermeter run examples/mlp.py:MLP --shape 4096x1 --vary compile=off,default --timing pipelined
"""

import itertools

import torch


class MLP(torch.nn.Module):
    """`features` -> `hidden` -> `hidden` -> 1.

    Product, bias and ReLU are separate operations, which leaves torch.compile something to fuse.
    """

    def __init__(self, features: int = 1, hidden: int = 1024) -> None:
        super().__init__()
        for layer, (rows, columns) in enumerate(itertools.pairwise((features, hidden, hidden, 1))):
            setattr(self, f"weight{layer}", torch.nn.Parameter(torch.randn(rows, columns)))
            setattr(self, f"bias{layer}", torch.nn.Parameter(torch.randn(columns)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        first = (x @ self.weight0 + self.bias0).relu()
        second = (first @ self.weight1 + self.bias1).relu()
        return second @ self.weight2 + self.bias2
