"""Makes sure that what a PyTorch call returns is finished, and was written by that call."""

import collections
import ctypes
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .outputs import Outputs, kind_of, unfinished_work
from .trees import name_of, walk

_M_PERTURB = -6
# The C library fills new memory with the complement of this value's low byte; 0 turns that off.
_ALL_BITS_SET = 0x100
_LARGEST_SMALL_BLOCK = 1 << 20
_DEFAULT_POOL = (0, 0)
# Filling a large `bytearray` with zeros would take long enough for the GPU to finish late work.
_untouched_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


class _ComputingWatch(torch.overrides.TorchFunctionMode):
    """Notices an operation that makes a new tensor."""

    computed = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not result._is_view():
            self.computed = self.computed or not any(result is given for given in args)
        return result


def _is_lazy(leaf: Any) -> bool:
    kind = type(leaf)
    if isinstance(leaf, torch.Tensor):
        intercepts = kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        return intercepts and not kind.__module__.startswith("torch.")
    # Arrays of libraries have their memory already. This would be asked to make it.
    code = getattr(getattr(kind, "__array__", None), "__code__", None)
    return code is not None and "-packages/" not in code.co_filename


def work_left_undone(result: Any) -> str | None:
    """Says so if reading the result would run code that belongs in the timed call."""
    if type(result) is torch.Tensor:
        return None
    with _ComputingWatch() as watch:
        parts = [leaf for _, leaf in walk(result)]
    lazy = result if watch.computed else next(filter(_is_lazy, parts), None)
    if lazy is None:
        return unfinished_work(result)
    return (
        f"returns {kind_of(lazy)}, which can put off its work until it is read, when the clock has "
        "stopped. Return plain tensors"
    )


@functools.cache
def _download() -> Callable[[int, int, int], int]:
    function = ctypes.PyDLL("libcuda.so.1").cuMemcpyDtoH_v2
    function.argtypes = ctypes.c_void_p, ctypes.c_uint64, ctypes.c_size_t
    return function


def _seize(tensor: torch.Tensor) -> Callable[[], torch.Tensor]:
    """Copies a tensor's memory without letting go of the GIL, as any operation of PyTorch would.

    A thread that the call left behind then has no chance to catch up. The function that is
    returned makes the tensor.
    """
    plain = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    if plain and type(tensor) is not torch.Tensor:
        tensor = torch.Tensor.as_subclass(tensor, torch.Tensor)
    dense = plain and tensor.layout == torch.strided and not tensor.is_nested
    if not dense or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
        return lambda: tensor
    if not (tensor.is_cpu or tensor.is_cuda) or tensor.numel() == 0:
        return lambda: tensor
    shape, strides, dtype = tensor.shape, tensor.stride(), tensor.dtype
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    size = span * tensor.element_size()
    if tensor.is_cpu:
        memory = bytearray((ctypes.c_char * size).from_address(tensor.data_ptr()))
    else:
        memory = _untouched_bytes(None, size)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        if status := _download()(address, tensor.data_ptr(), size):
            raise RuntimeError(f"cannot read an output from the GPU: CUDA error {status}")
    return lambda: torch.frombuffer(memory, dtype=dtype).as_strided(shape, strides)


def read_outputs(result: Any, landings: Mapping[str, torch.Tensor]) -> Outputs:
    """Reads the memory as it is now. No method of a tensor's subclass is called.

    Where the timed call copies an output to the host, that copy in `landings` is its answer.
    """
    with torch._C.DisableTorchFunctionSubclass():
        leaves = [(path, landings.get(name_of(path), leaf)) for path, leaf in walk(result)]
        seized = [_seize(leaf) if isinstance(leaf, torch.Tensor) else None for _, leaf in leaves]
        return Outputs.of_copies(
            (path, make() if make else leaf)
            for (path, leaf), make in zip(leaves, seized, strict=True)
        )


def poison_new_host_memory(enabled: bool) -> None:
    ctypes.CDLL(None).mallopt(_M_PERTURB, _ALL_BITS_SET if enabled else 0)


def poison_gpu_memory(device: torch.device, graph_result: Any) -> None:
    """Fills the blocks that PyTorch's allocator holds ready, and a captured graph's outputs."""
    if torch.cuda.get_allocator_backend() != "native":
        return  # No other allocator lists its blocks.
    outputs = [
        leaf
        for _, leaf in walk(graph_result)
        if type(leaf) is torch.Tensor and leaf.is_cuda and leaf.layout == torch.strided
    ]
    sizes: dict[int, list[int]] = collections.defaultdict(list)
    for segment in torch.cuda.memory_snapshot():
        if tuple(segment["segment_pool_id"]) != _DEFAULT_POOL:
            # An output outside the graph's own pool is a weight or an input.
            for output in outputs:
                if 0 <= output.data_ptr() - segment["address"] < segment["total_size"]:
                    output.untyped_storage().fill_(255)
        elif segment["device"] == device.index:
            for block in segment["blocks"]:
                if block["state"] == "inactive":
                    piece = _LARGEST_SMALL_BLOCK if segment["segment_type"] == "small" else None
                    whole, rest = divmod(block["size"], piece or block["size"])
                    sizes[segment["stream"]] += [piece or block["size"]] * whole + [rest]
    # All are held at once, so that each request gets another block. A stream has its own blocks.
    blocks = []
    for handle, wanted in sizes.items():
        default = torch.cuda.default_stream(device)
        with torch.cuda.stream(torch.cuda.ExternalStream(handle, device) if handle else default):
            for size in sorted(wanted, reverse=True):
                blocks.append(torch.empty(size, dtype=torch.uint8, device=device))
    for block in blocks:
        block.fill_(255)
