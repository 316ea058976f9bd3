"""Applies the function of `--agree file.py:NAME` to one row's outputs at a time."""

import ctypes
from typing import Any

from . import user_code
from .bridge import Document, InputError

try:
    import numpy
except ImportError as error:
    raise InputError(
        "a rule needs NumPy; install it, or name another environment with --python"
    ) from error

_LONGEST_REASON = 300


def _texts(data: bytes) -> Any:
    """Reads what `outputs.py` wrote: each text after its length, and a shape before several."""
    rest = data.partition(b" ")[2] if b" " in data.partition(b":")[0] else data
    texts = []
    while (parts := rest.partition(b":"))[1]:
        length = int(parts[0])
        texts.append(parts[2][:length].decode(errors="replace"))
        rest = parts[2][length:]
    return texts[0] if len(texts) == 1 else texts


def _value(document: Document) -> Any:
    data = ctypes.string_at(*document["data"])
    if document["content"] != "numbers":
        return _texts(data) if document["content"] == "text" else None
    info = document["info"]
    array = numpy.frombuffer(bytearray(data), info["dtype"].replace("fp", "float"))
    # A row comes without its batch axis. A detector's lists for one image have none.
    listed = len(document["path"]) > 1 and "." not in info["name"]
    return array.reshape(info["shape"][1 if info["shape"][:1] == [1] and not listed else 0 :])


def _answer(documents: list[Document]) -> Any:
    """One output stands alone, numbered ones make a tuple, and named ones a dict."""
    named = {document["info"]["name"]: _value(document) for document in documents}
    if len(named) == 1:
        return next(iter(named.values()))
    return tuple(named.values()) if all(map(str.isdigit, named)) else named


class Adapter:
    def __init__(self, spec: Document) -> None:
        self._target = spec["target"]

    def load(self) -> Document:
        self._rule = user_code.find(self._target)
        if not callable(self._rule):
            raise InputError(f"it is a {type(self._rule).__name__}, not a function")
        return {}

    def judge(self, task: Document) -> str:
        count, outputs = len(task["shapes"][0]), task["inputs"]
        result = self._rule(_answer(outputs[:count]), _answer(outputs[count:]))
        has_reason = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], str)
        agrees, reason = result if has_reason else (result, "")
        if getattr(agrees, "shape", None) == ():
            agrees = agrees.item()
        if not isinstance(agrees, bool):
            raise InputError(
                f"it returned a value of type {type(agrees).__name__}; it must return True or "
                "False, alone or with a reason"
            )
        reason = " ".join(reason.split())[:_LONGEST_REASON].encode(errors="replace").decode()
        return "+" if agrees else f"-{reason or 'the rule returns False'}"
