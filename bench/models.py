"""PyTorch models with known differences, for the benchmarks."""

import itertools
from collections.abc import Callable

import torch


def chain(
    device: torch.device, layers: int = 20, slow_every: int = 0, size: int = 0
) -> tuple[Callable[[torch.Tensor], torch.Tensor], torch.Tensor]:
    """Equal matrix products in a row. Every `slow_every`-th call does the work six times."""
    size = size or (1024 if device.type == "cuda" else 128)
    weight = (torch.randn(size, size) / size**0.5).to(device)
    calls = itertools.count(1)

    def forward(x: torch.Tensor) -> torch.Tensor:
        for _ in range(6 if slow_every and next(calls) % slow_every == 0 else 1):
            y = x
            for _ in range(layers):
                y = y @ weight
        return y

    return forward, torch.randn(size, size)


def nothing() -> Callable[[], None]:
    return lambda: None


def square(x: torch.Tensor) -> torch.Tensor:
    return torch.mm(x, x)
