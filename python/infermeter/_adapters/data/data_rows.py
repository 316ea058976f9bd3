"""Makes the examples of `--data` into one .npy file for each of the model's inputs.

The C++ side has read the text files and listed the images. It leaves `request.json` and
`examples.jsonl` in a folder, and calls `prepare` until the work is done.
"""

import json
import os
import re
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

import numpy as np

from .. import user_code
from ..bridge import Document, InputError, summarize
from . import data_arrays, data_labels
from .data_transforms import Tokenizer, zoo_of

Result = TypeVar("Result")
Steps = Generator[None, None, Result]
"""Work yields after each row, so that its progress can be shown."""

_SECONDS_BETWEEN_REPORTS = 0.25


def _read_image(place: str, path: str) -> Any:
    """Returns it upright and in RGB."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I;16"):  # Converting would clip it, and not scale it.
                image = image.convert("I").point(lambda value: value / 257 + 0.5)
            return image.convert("RGB")
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"{place} is not a readable image; replace or remove it. {summarize(error)}"
        ) from error


class _Job:
    def __init__(self, spec: Document, folder: str) -> None:
        self._folder = folder
        with open(os.path.join(folder, "request.json"), encoding="utf-8") as file:
            self._request: Document = json.load(file)
        self._kind, self._path = self._request["kind"], self._request["path"]
        self._zoo = zoo_of(spec["target"], spec["settings"])
        self._arrays: dict[str, Any] = {}
        self._truth: list[str] = []
        self.report: Document = {"rows": self._request["rows"], "notes": [], "cuts": []}
        self.row = 0

    def _place(self, row: int) -> str:
        if self._kind == "arrays":
            return f"{self._path} row {row}"
        return next(str(one["name"]) for i, one in enumerate(self._examples()) if i == row)

    def _examples(self) -> Iterator[Document]:
        with open(os.path.join(self._folder, "examples.jsonl"), encoding="utf-8") as file:
            yield from map(json.loads, file)

    def _rows(self) -> Iterator[tuple[str, list[Any]]]:
        """Yields each example's name, and the arguments for whatever prepares it."""
        for row in range(self.report["rows"] if self._arrays else 0):
            self.row = row
            yield self._place(row), [np.array(one[row])[()] for one in self._arrays.values()]
        for row, example in enumerate(self._examples()):
            self.row = row
            name, values = example["name"], example["values"]
            if self._kind == "images":
                values = [_read_image(name, os.fsdecode(bytes.fromhex(values[0])))]
            yield name, values

    def _open_arrays(self) -> None:
        truth = self._request["truth_column"]
        arrays = data_arrays.unpack(self._path, self._request["columns"], truth, self._folder)
        self.report["rows"] = rows = len(next(iter(arrays.values())))
        if rows > self._request["most_rows"]:
            raise InputError(f"'{self._path}' holds more than {self._request['most_rows']} rows")
        if truth:
            labels = arrays.pop(truth)
            if labels.size != rows:
                raise InputError(f"'{self._path}': '{truth}' must hold one label for each row")
            labels = labels.astype({"b": "int8", "S": "str"}.get(labels.dtype.kind, labels.dtype))
            self._truth = [str(label) for label in labels.flat]
        self._arrays = arrays

    def _ready_arrays(self) -> list[Document]:
        files = []
        for position, (name, array) in enumerate(self._arrays.items()):
            if array.dtype.kind not in "biufc":
                raise InputError(
                    f"'{self._path}': array '{name}' does not hold numbers; leave it out with "
                    "--data-column, name it with --truth-column, or give --preprocess"
                )
            # NumPy gives such names to arrays that were saved without any.
            key = position if re.fullmatch(r"arr_\d+", name) else name
            files.append(data_arrays.input_file(key, array.filename))
        return files

    def _labels(self) -> list[int]:
        truth = self._truth or [example["truth"] for example in self._examples()]
        if self._request["truth_column"]:
            return data_labels.from_column(truth, self._zoo.classes(), self._place)
        if not any(truth):
            return []
        labels, note = data_labels.from_folders(truth, self._zoo.classes())
        self.report["notes"] += [note] if note else []
        if labels and note:
            self.report["assumed_classes"] = len(set(labels))
        return labels

    def _write(self, number: int, prepare: Callable[..., Any], who: str) -> Steps[list[Document]]:
        stem = os.path.join(self._folder, f"input{number}")
        writer = data_arrays.RowWriter(stem, self.report["rows"])
        for place, values in self._rows():
            try:
                arrays = data_arrays.arrays_in(prepare(*values))
            except MemoryError:
                raise
            except (Exception, SystemExit) as error:
                raise InputError(f"{place}: {who} failed: {summarize(error)}") from error
            writer.add(place, arrays)
            yield
        return writer.close()

    def _tokenize(self, number: int, own: Tokenizer, asked: int | None) -> Steps[list[Document]]:
        if len(self._request["columns"]) > (2 if own.names else 1):
            raise InputError("--data-column names more columns than the tokenizer takes texts")
        if asked and asked > own.positions:
            raise InputError(f"--shape asks for {asked} tokens; the model takes {own.positions}")
        limit = own.limit if own.fixed else asked or own.limit
        longest, cut, first_cut = 1, 0, ""
        for place, texts in self._rows():
            count = own.count(texts)
            longest = max(longest, count)
            if count > limit:
                cut, first_cut = cut + 1, first_cut or place
            yield
        length = limit if asked or own.fixed else min(longest, limit)
        if cut:
            self.report["cuts"].append(
                f"{cut} of {self.report['rows']} rows {'was' if cut == 1 else 'were'} cut to "
                f"{length} tokens, {'as --shape asks' if asked else 'the limit of the model'}. "
                f"The first is {first_cut}, and the longest has {longest}."
            )
        return (yield from self._write(number, lambda *t: own.encode([*t], length), "tokenizing"))

    def _sizes_asked(self, case: Document, names: list[str], axes: int) -> tuple[int, ...]:
        """Returns what the case's flags say of the last axes of the inputs that the data fills."""
        if axes == 2 and case.get("image_size"):
            return tuple(case["image_size"])
        for shape in case["shapes"]:
            is_ours = shape["name"] in names or (not shape["name"] and shape["position"] == 0)
            if (is_ours or not names) and len(shape["shape"]) == 2 * axes:
                return tuple(shape["shape"][-axes:])
        return ()

    def _prepare_cases(self) -> Steps[list[list[Document]]]:
        """Returns the files of each case. Cases that ask for the same sizes share them."""
        cases, preprocess = self._request["cases"], self._request["preprocess"]
        if preprocess:
            function = user_code.find(preprocess)
            if not callable(function):
                raise InputError(f"--preprocess {preprocess} is not a function")
            return [(yield from self._write(0, function, preprocess))] * len(cases)
        if self._kind == "arrays":
            return [self._ready_arrays()] * len(cases)
        own = self._zoo.tokenizer() if self._kind == "text" else None
        names, axes = (own.names, 1) if own else ([], 2)
        sizes = [self._sizes_asked(case, names, axes) for case in cases]
        made = {}
        for number, size in enumerate(dict.fromkeys(sizes)):
            if own:
                made[size] = yield from self._tokenize(number, own, size[0] if size else None)
            else:
                transform = self._zoo.transform((size[0], size[1]) if size else None)
                made[size] = yield from self._write(number, transform, "the image transform")
        return [made[size] for size in sizes]

    def steps(self) -> Steps[None]:
        if self._kind == "arrays":
            self._open_arrays()
        self.report["labels"] = self._labels()
        self.report["files"] = yield from self._prepare_cases()


class Adapter:
    def __init__(self, spec: Document) -> None:
        self._spec = spec
        self._work: tuple[_Job, Steps[None]] | None = None

    def load(self) -> Document:
        return {}

    def prepare(self, task: Document) -> str:
        """Works for a moment, and answers with the row that it has reached or with its report."""
        if self._work is None:
            job = _Job(self._spec, task["output"])
            self._work = job, job.steps()
        job, steps = self._work
        pause = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        for _ in steps:
            if time.monotonic() > pause:
                return json.dumps({"rows": job.report["rows"], "reached": job.row})
        return json.dumps(job.report)
