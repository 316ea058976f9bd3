"""Turns keyword arguments into the command line's flags."""

import datetime
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._errors import InputError

_RENAMED = {"limits": "assert", "headers": "header", "prompts": "prompt"}
_PERCENTAGES = ("ci_width", "threshold", "fail_if_slower")


def _text(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        return repr(value.total_seconds())
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _key_value(key: str, value: Any, reads_json: bool) -> str:
    """Text is quoted where it would be split, or be taken for a number by a key that reads JSON."""
    if isinstance(value, os.PathLike):
        return _text(value)
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    bare = value == value.strip() != "" and not set(value) & set(",\"'[]{}()")
    if bare and (reads_json or key.startswith(("init.", "arg."))):
        try:
            json.loads(value)
        except ValueError:
            return value
        bare = False
    return value if bare else json.dumps(value, ensure_ascii=False)


def _sizes(value: Any) -> str:
    """(1, 3) is one shape, and a list of shapes is a sweep."""
    items = list(value) if _is_list(value) else [value]
    if _is_list(value) and not any(_is_list(item) or isinstance(item, str) for item in items):
        return "x".join(map(str, items)) or "scalar"
    return ",".join(_sizes(item) if _is_list(item) else _text(item) for item in items)


def _one_name(name: str) -> str:
    """The program takes off one pair of quotes, and splits nothing inside them."""
    if not set(name) & set(",\"'[{("):
        return name
    return f"'{name}'" if '"' in name else f'"{name}"'


def _values(name: str, value: Any, reads_json: bool) -> list[str]:
    if isinstance(value, Mapping):
        return [_entry(name, key, item, reads_json) for key, item in value.items()]
    if name == "image_size" and isinstance(value, list) and all(type(n) is int for n in value):
        raise InputError("image_size is a (height, width) tuple, or a list of those")
    if name in ("shape", "image_size"):
        return [_sizes(value)]
    if name == "names" and _is_list(value):
        return [_one_name(str(item)) for item in value]
    if name in _PERCENTAGES and not isinstance(value, str):
        if value >= 1:
            raise InputError(f"{name}={value} is ambiguous; give {value / 100} or '{value}%'")
        return [f"{100 * value:.12g}%"]
    return [_text(item) for item in (value if _is_list(value) else [value])]


def _entry(name: str, key: str, value: Any, reads_json: bool) -> str:
    if name == "vary":
        if not _is_list(value):
            raise InputError(f"vary[{key!r}] must be a list of values")
        return f"{key}={','.join(_key_value(key, item, reads_json) for item in value)}"
    if name == "set":
        return f"{key}={_key_value(key, value, reads_json)}"
    if name == "header":
        return f"{key}: {value}"
    return f"{key}={_sizes(value) if name == 'shape' else _text(value)}"


def flags(options: Mapping[str, Any], *, reads_json: bool = False) -> dict[str, list[str]]:
    """Returns values by flag; a switch that is on has none. None and False leave a flag out."""
    found = {}
    for keyword, value in options.items():
        name = _RENAMED.get(keyword, keyword)
        if value is None or value is False:
            continue
        values = [] if value is True else _values(name, value, reads_json)
        if values or value is True:
            found["--" + name.replace("_", "-")] = values
    return found


def words(found: Mapping[str, list[str]]) -> list[str]:
    return [
        word
        for flag, values in found.items()
        for word in ([part for value in values for part in (flag, value)] or [flag])
    ]
