"""Turns a Python result into outputs that the C++ side can compare."""

import array
import concurrent.futures
import enum
import inspect
import sys
from collections.abc import AsyncIterator, Generator, Iterable, Iterator, Set
from typing import Any

from .trees import Path, children, name_of, walk

_NUMPY_TYPES = {"bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def _cure_for_lazy(value: Any) -> str | None:
    if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
        return "run it to its end, as with asyncio.run()"
    if isinstance(value, concurrent.futures.Future):
        return "wait for its result()"
    # A file or a cursor has `close`, and an iterator over finished items knows their number.
    finished = hasattr(value, "close") or hasattr(value, "__length_hint__")
    if isinstance(value, Generator) or (isinstance(value, Iterator) and not finished):
        return "collect its items, as with list()"
    return None


def unfinished_work(result: Any) -> str | None:
    """Says so if the call returned before doing its work, which would then not be timed."""
    for _, leaf in walk(result):
        if cure := _cure_for_lazy(leaf):
            if inspect.iscoroutine(leaf):
                leaf.close()  # Otherwise Python adds a warning of its own.
            return (
                f"returns {kind_of(leaf)} object, whose work is not done within the call and "
                f"would not be timed. In a plain function, {cure}"
            )
    return None


def kind_of(value: Any) -> str:
    name = type(value).__name__
    return f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


def _counted(text: str | bytes | bytearray) -> bytes:
    """Writes the text after its length, as ONNX Runtime's strings are also written."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else bytes(text)
    return b"%d:%s" % (len(data), data)


def _is_plain(value: Any) -> bool:
    """Tells whether a value's `repr` is the same just when the value is."""
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return type(value) in (str, bytes, int, float, bool, type(None))


def _as_text(leaf: Any) -> bytes | None:
    """Writes out values that must be equal, but are not tensors."""
    if isinstance(leaf, str | bytes | bytearray):
        return _counted(leaf)
    if isinstance(leaf, enum.Enum):
        return _counted(leaf.name)
    if isinstance(leaf, int):
        return hex(leaf).encode()
    if isinstance(leaf, Set) and all(map(_is_plain, leaf)):
        return b"".join(sorted(_counted(repr(item)) for item in leaf))
    return b"" if children(leaf) == [] else None


class Outputs:
    """Describes a result to the C++ side, and owns the copies that `documents` point into."""

    def __init__(self, result: Any) -> None:
        self._alive: list[Any] = []
        self._copies_tensors = True
        self.documents = self._describe_all(walk(result))

    @classmethod
    def of_copies(cls, leaves: Iterable[tuple[Path, Any]]) -> "Outputs":
        """Takes the parts of a result whose tensors no later call can overwrite."""
        outputs = cls(None)
        outputs._copies_tensors = False
        outputs.documents = outputs._describe_all(leaves)
        return outputs

    def _describe_all(self, leaves: Iterable[tuple[Path, Any]]) -> list[dict[str, Any]]:
        return [self._describe(path, leaf) for path, leaf in leaves if leaf is not None]

    def _describe(self, path: Path, leaf: Any) -> dict[str, Any]:
        document = self._read(leaf) or self._bytes("unreadable", kind_of(leaf).encode())
        # Keys may hold lone surrogates, which the C++ side's JSON cannot.
        path = tuple(step.encode(errors="backslashreplace").decode() for step in path)
        document["info"]["name"] = name_of(path)
        return document | {"path": path}

    def _read(self, leaf: Any) -> dict[str, Any] | None:
        if "torch" in sys.modules and isinstance(leaf, sys.modules["torch"].Tensor):
            return self._tensor(leaf)
        if isinstance(leaf, int) and -(2**63) <= leaf < 2**64:
            code, dtype = ("q", "int64") if leaf < 2**63 else ("Q", "uint64")
            return self._packed(array.array(code, [leaf]), dtype, [])
        if isinstance(leaf, float):
            return self._packed(array.array("d", [leaf]), "fp64", [])
        if isinstance(leaf, complex):
            return self._packed(array.array("d", [leaf.real, leaf.imag]), "complex128", [])
        if (text := _as_text(leaf)) is not None:
            return self._bytes("text", text)
        return self._array(leaf) if hasattr(leaf, "dtype") and hasattr(leaf, "__array__") else None

    def _tensor(self, tensor: Any) -> dict[str, Any]:
        from .torch_tensors import DTYPE_NAMES, Exports

        if tensor.dtype not in DTYPE_NAMES and not tensor.is_quantized:
            return self._bytes("unreadable", f"a tensor of {tensor.dtype}".encode())
        self._alive.append(exports := Exports())
        # A later call may overwrite it. From a GPU, the way to the host makes the copy.
        copies = self._copies_tensors and tensor.is_cpu
        return exports.add("", tensor.detach().clone() if copies else tensor)

    def _array(self, leaf: Any) -> dict[str, Any]:
        import numpy

        on_gpu = hasattr(leaf, "get") and hasattr(leaf, "__cuda_array_interface__")
        copy = numpy.array(leaf.get() if on_gpu else leaf, order="C")
        if copy.dtype.name in _NUMPY_TYPES:
            self._alive.append(copy := copy.astype(copy.dtype.newbyteorder("="), copy=False))
            info = {"dtype": copy.dtype.name, "shape": list(copy.shape)}
            return {"info": info, "data": [copy.ctypes.data, copy.nbytes]}
        if all(isinstance(item, str | bytes) for item in copy.flat):
            shape = "x".join(map(str, copy.shape)) + " " if copy.size > 1 else ""
            return self._bytes("text", shape.encode() + b"".join(map(_counted, copy.flat)))
        return self._bytes("unreadable", f"an array of {copy.dtype.name}".encode())

    def _bytes(self, content: str, data: bytes) -> dict[str, Any]:
        return self._packed(array.array("B", data), "uint8", [len(data)]) | {"content": content}

    def _packed(self, data: "array.array[Any]", dtype: str, shape: list[int]) -> dict[str, Any]:
        self._alive.append(data)
        address, count = data.buffer_info()
        return {"info": {"dtype": dtype, "shape": shape}, "data": [address, count * data.itemsize]}
