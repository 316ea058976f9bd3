"""Unpacks .npz files and writes .npy files, without holding either in memory."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from ..bridge import Document, InputError, summarize
from ..user_code import suggestion

_MOST_ARRAYS = 1000


def require_room(folder: str, size: int, what: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{what} needs {size / 1e9:.1f} GB on disk, and {free / 1e9:.1f} GB is free; use fewer "
            "rows, or name another folder with TMPDIR"
        )


def shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def unpack(path: str, columns: list[str], truth: str, folder: str) -> dict[str, Any]:
    """Maps the chosen arrays, or else all, from files of their own. Nothing is unpickled."""
    arrays: dict[str, Any] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = {
                member.filename.removesuffix(".npy"): member
                for member in archive.infolist()
                if member.filename.endswith(".npy")
            }
            if len(columns or members) > _MOST_ARRAYS:
                raise InputError(
                    f"'{path}' has more than {_MOST_ARRAYS} arrays; stack the examples along the "
                    "first axis of one array, or choose arrays with --data-column"
                )
            for name in dict.fromkeys([*(columns or members), *([truth] if truth else [])]):
                if name not in members:
                    known = suggestion(name, members) or f"; it has {', '.join(members) or 'none'}"
                    raise InputError(f"'{path}' has no array '{name}'{known}")
                require_room(folder, members[name].file_size, f"array '{name}' of '{path}'")
                file = os.path.join(folder, f"array{len(arrays)}.npy")
                with archive.open(members[name]) as packed, open(file, "wb") as plain:
                    shutil.copyfileobj(packed, plain)
                try:
                    arrays[name] = np.lib.format.open_memmap(file, "r")
                except Exception as error:
                    raise InputError(
                        f"'{path}': array '{name}' is damaged, or holds Python objects; save "
                        f"numbers, with one shape for all rows. {summarize(error)}"
                    ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(
            f"'{path}' is not a whole .npz file; make one with numpy.savez. {summarize(error)}"
        ) from error
    if not arrays.keys() - {truth}:
        raise InputError(f"'{path}' holds no array for the model; make one with numpy.savez")
    counts = {len(array) if array.ndim else 0 for array in arrays.values()}
    if len(counts) > 1 or 0 in counts:
        shapes = ", ".join(f"{name} is {shape_text(one.shape)}" for name, one in arrays.items())
        raise InputError(
            f"'{path}': each array needs one row for each example along its first axis, but "
            f"{shapes}; choose the arrays with --data-column"
        )
    return arrays


def _as_array(value: Any) -> Any:
    if hasattr(value, "detach"):  # PyTorch's tensors have this.
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"an input is a {type(value).__name__}, and not an array of numbers")
    return array


def arrays_in(result: Any) -> dict[str | int, Any]:
    """Returns one example's inputs by their names, or by their positions if they have none."""
    if isinstance(result, Mapping):
        arrays: dict[str | int, Any] = {str(name): value for name, value in result.items()}
    else:
        arrays = dict(enumerate(result if isinstance(result, tuple) else (result,)))
    if not arrays:
        raise ValueError("there is no input")
    return {key: _as_array(value) for key, value in arrays.items()}


def _layout(arrays: dict[str | int, Any]) -> str:
    return ", ".join(
        f"{f'{key}=' if isinstance(key, str) else ''}{shape_text(array.shape)}:{array.dtype}"
        for key, array in arrays.items()
    )


class RowWriter:
    """Appends each example to one .npy file for each input. The first decides shapes and types."""

    def __init__(self, stem: str, rows: int) -> None:
        self._stem, self._rows = stem, rows
        self._first: dict[str | int, Any] = {}
        self._first_place = ""
        self._files: dict[str | int, BinaryIO] = {}

    def _begin(self, place: str, arrays: dict[str | int, Any]) -> None:
        self._first, self._first_place = arrays, place
        size = self._rows * sum(array.nbytes for array in arrays.values())
        require_room(os.path.dirname(self._stem), size, "the prepared data")
        for number, (key, array) in enumerate(arrays.items()):
            self._files[key] = open(f"{self._stem}-{number}.npy", "wb")  # noqa: SIM115
            shape = (self._rows, *array.shape)
            header = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(self._files[key], header)

    def add(self, place: str, arrays: dict[str | int, Any]) -> None:
        if not self._files:
            self._begin(place, arrays)
        if arrays.keys() != self._first.keys() or any(
            array.shape != self._first[key].shape
            or not np.can_cast(array.dtype, self._first[key].dtype)
            for key, array in arrays.items()
        ):
            raise InputError(
                f"{place} becomes {_layout(arrays)}, but {self._first_place} became "
                f"{_layout(self._first)}; resize or pad all rows alike, with --image-size or in "
                "--preprocess"
            )
        for key, array in arrays.items():
            self._files[key].write(array.astype(self._first[key].dtype, copy=False).tobytes())

    def close(self) -> list[Document]:
        for file in self._files.values():
            file.close()
        return [input_file(key, file.name) for key, file in self._files.items()]


def input_file(key: str | int, file: str) -> Document:
    return {"name" if isinstance(key, str) else "position": key, "file": file}
