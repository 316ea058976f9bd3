"""Loads a PyTorch target of any kind, and builds those that are the user's own code."""

import inspect
import os
import random
import sys
from typing import Any

import torch

from .. import user_code
from ..bridge import Document, InputError
from ..settings import family
from . import hf_files
from .hf_models import load_hf
from .torch_archives import load_archive
from .torch_kernelbench import load_kernelbench
from .torch_loaded import Loaded
from .torch_zoos import load_open_clip, load_timm


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


def load(spec: Document, device: torch.device, dtype: torch.dtype | None) -> Loaded:
    target, settings = spec["target"], spec["settings"]
    seed_all(spec["seed"])
    if target.startswith("timm:"):
        return load_timm(target.removeprefix("timm:"), settings)
    if repository := hf_files.name_in(target):
        return load_hf(repository, settings)
    zoo, _, name = target.partition(":")
    if zoo == "open_clip" and not hasattr(sys.modules[zoo], name.partition(".")[0]):
        return load_open_clip(name, settings)
    if target.endswith(".py"):
        return load_kernelbench(target, settings, device, spec["seed"], seed_all)
    if os.path.isfile(target):
        return load_archive(target, device)
    found = user_code.find(target)
    seed_all(spec["seed"])  # The weights must not depend on what the import drew.
    offers = {"device": device, "dtype": dtype or torch.float32}
    return _build(found, target, family(settings, "init."), offers)


def _build(found: Any, target: str, options: dict[str, Any], offers: dict[str, Any]) -> Loaded:
    if not callable(found):
        raise InputError(f"{target} is a {type(found).__name__}, not a model or a function")
    known = user_code.parameters(found)
    is_class = inspect.isclass(found)
    if not is_class and known is not None:
        options = {p.name: offers[p.name] for p in known if p.name in offers} | options
    missing = [p.name for p in known or () if user_code.is_required(p) and p.name not in options]
    is_factory = is_class or (
        known is not None and not missing and not isinstance(found, torch.nn.Module)
    )
    if is_class and missing:
        raise InputError(f"{target} needs arguments; add --set init.{missing[0]}=VALUE")
    if is_factory:
        user_code.check_keywords(found, options, "init.")
        found = found(**options)
    elif unused := options.keys() - offers.keys():
        reason = f"it also needs init.{missing[0]}" if inspect.isfunction(found) else "it is built"
        raise InputError(f"init.{min(unused)} cannot be passed to {target}: {reason}")
    return _with_example(found, target)


def _with_example(made: Any, target: str) -> Loaded:
    model, *rest = made if isinstance(made, tuple | list) and made else (made,)
    if not callable(model) and not isinstance(model, torch.nn.Module):
        state = " (a state dict is only weights)" if isinstance(model, dict) else ""
        raise InputError(
            f"{target} gave a {type(model).__name__}{state}; it must return a Module or a "
            "callable, alone or as (model, example_inputs)"
        )
    if len(rest) == 2:
        return Loaded(model, (tuple(rest[0]), dict(rest[1])))
    example = rest[0] if rest else getattr(model, "example_input_array", None)
    if example is None:
        return Loaded(model)
    if hasattr(example, "keys"):
        return Loaded(model, ((), dict(example)))
    return Loaded(model, (tuple(example) if isinstance(example, tuple | list) else (example,), {}))
