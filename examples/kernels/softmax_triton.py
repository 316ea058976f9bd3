"""The softmax of each row, with one Triton program for each."""

import torch
import triton
import triton.language as tl


def _one_row(source: tl.tensor, result: tl.tensor, columns: tl.tensor, width: tl.constexpr) -> None:
    places = tl.arange(0, width)
    start = tl.program_id(0) * columns
    row = tl.load(source + start + places, mask=places < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(result + start + places, powers / tl.sum(powers, axis=0), mask=places < columns)


_KERNEL = triton.jit(_one_row)


def softmax(x: torch.Tensor) -> torch.Tensor:
    rows, columns = x.shape
    result = torch.empty_like(x)
    _KERNEL[(rows,)](x, result, columns, triton.next_power_of_2(columns), num_warps=8)
    return result
