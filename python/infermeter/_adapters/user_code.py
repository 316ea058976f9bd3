"""Finds the object that `file.py:NAME` or `package.module:NAME` means."""

import difflib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from . import checkout, revision
from .bridge import InputError, summarize


def suggestion(word: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f"; did you mean '{near[0]}'?" if near else ""


def follow(root: Any, path: str, owner: str) -> Any:
    """Returns `root.a.b` for the path "a.b"."""
    for name in path.split("."):
        if not hasattr(root, name):
            public = (known for known in dir(root) if not known.startswith("_"))
            raise InputError(f"{owner} has no '{name}'{suggestion(name, public)}")
        root, owner = getattr(root, name), f"'{name}'"
    return root


def _import_file(path: str) -> ModuleType:
    folder, name = os.path.split(os.path.abspath(path).removesuffix(".py"))
    sys.path.insert(0, folder)
    checkout.import_from_tree_of(path)
    sys.argv = [path]
    if name in sys.modules or not name.isidentifier():
        name = "infermeter_target"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_source(source: str) -> ModuleType:
    """Imports `file.py` or `package.module`."""
    sys.path.append(os.getcwd())
    try:
        if source.endswith(".py"):
            return _import_file(source)
        module = checkout.import_named(source)
        revision.require_within(module)
        return module
    except (ImportError, SyntaxError) as error:
        hint = "; install it, or name another environment with --python"
        if source.endswith((".cu", ".cpp", ".cc", ".cxx", ".so")):
            hint = ", and there is no file of that name"
        missing = isinstance(error, ModuleNotFoundError)
        raise InputError(
            f"cannot import '{source}': {summarize(error)}{hint if missing else ''}"
        ) from error


def find(target: str) -> Any:
    source, _, name = target.rpartition(":")
    return follow(import_source(source), name, f"'{source}'")


def parameters(function: Callable[..., Any]) -> list[inspect.Parameter] | None:
    """Returns None where Python cannot tell, as for built-in functions."""
    try:
        return list(inspect.signature(function).parameters.values())
    except (ValueError, TypeError):
        return None


def is_required(parameter: inspect.Parameter) -> bool:
    variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not variadic


def check_keywords(function: Callable[..., Any], keywords: Iterable[str], family: str) -> None:
    known = parameters(function)
    if known is None or any(parameter.kind is parameter.VAR_KEYWORD for parameter in known):
        return
    names = [f"{family}{parameter.name}" for parameter in known]
    for key in (f"{family}{keyword}" for keyword in keywords):
        if key not in names:
            raise InputError(f"unknown key '{key}': no such parameter{suggestion(key, names)}")
