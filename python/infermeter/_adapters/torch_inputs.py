"""Owns the buffers from which a PyTorch model reads its inputs."""

import ctypes

import torch

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


def laid_out(tensor: torch.Tensor, channels_last: bool) -> torch.Tensor:
    """Only dense tensors with four axes have their channels moved."""
    applies = channels_last and tensor.dim() == 4 and tensor.layout == torch.strided
    return tensor.to(memory_format=torch.channels_last) if applies else tensor


class InputBuffer:
    """Writes to one input without a trace, so that only its values tell that they are new."""

    def __init__(self, original: torch.Tensor, device: torch.device, channels_last: bool) -> None:
        self.original = original
        self.tensor = laid_out(original, channels_last).to(device, copy=True)
        # This alias has a version counter of its own, and keeps the shape that the input was given.
        self._memory = self.tensor.data

    def _is_in_place(self) -> bool:
        tensor, memory = self.tensor, self._memory
        layout = tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
        return layout == (memory.data_ptr(), memory.dtype, memory.shape, memory.stride())

    def restore(self) -> None:
        if not self._is_in_place():
            self.tensor.data = self._memory
        self._memory.copy_(self.original)

    def is_changed(self) -> bool:
        if not self._is_in_place():
            return True
        held = self._memory.cpu().contiguous()
        size = held.numel() * held.element_size()
        return bool(size and _memcmp(held.data_ptr(), self.original.data_ptr(), size))
