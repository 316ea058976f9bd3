"""The softmax of each row, as PyTorch has it."""

import torch


def reference(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, dim=-1)
