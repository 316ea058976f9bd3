"""Loads models by name, from timm and from open_clip, and imports what each zoo needs."""

import importlib
import os
import re

from .. import user_code
from ..bridge import Document, InputError, summarize
from ..settings import family
from . import hf_files
from .torch_loaded import Loaded

_ZOOS = {"timm": "timm", "open_clip": "open_clip_torch", "transformers": "transformers"}


def _preload_transformers() -> None:
    """That package imports its parts only when they are used. These leave CUDA alone."""
    # Otherwise loading starts threads: one draws progress, and one has the hub convert files.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "true"
    importlib.import_module("transformers.utils.logging").disable_progress_bar()
    for part in (
        "modeling_utils",
        "modeling_layers",
        "generation.utils",
        "models.auto.modeling_auto",
    ):
        importlib.import_module(f"transformers.{part}")


def preload(target: str) -> None:
    """Imports what the target's kind needs, so that its load time is the model's own."""
    is_hf = hf_files.name_in(target) is not None
    if not is_hf and not target.startswith(("timm:", "open_clip:")):
        return
    zoo = "transformers" if is_hf else target.partition(":")[0]
    try:
        importlib.import_module(zoo)
        if is_hf:
            _preload_transformers()
    except ImportError as error:
        advice = f"; run `pip install {_ZOOS[zoo]}`" if error.name == zoo else ""
        raise InputError(f"{zoo} cannot be imported ({error}){advice}") from error


def load_timm(name: str, settings: dict[str, str]) -> Loaded:
    import timm

    if ":" not in name and not timm.is_model(name):
        raise InputError(
            f"timm has no model '{name}'{user_code.suggestion(name, timm.list_models())}"
        )
    weights = settings.get("weights", "pretrained")
    options = family(settings, "init.")
    if weights not in ("pretrained", "random"):
        if not os.path.isfile(weights):
            raise InputError(f"weights={weights} is not 'pretrained', 'random' or a file")
        options["checkpoint_path"] = weights
    try:
        model = timm.create_model(name, pretrained=weights == "pretrained", **options)
    except MemoryError:
        raise
    except Exception as error:
        offline = weights == "pretrained" and not isinstance(error, TypeError)
        hint = "; to measure without a download, add --set weights=random" if offline else ""
        raise InputError(f"cannot create timm:{name}: {summarize(error)}{hint}") from error
    channels, height, width = model.pretrained_cfg.get("input_size", (3, 224, 224))
    size = options.get("img_size", (height, width))
    usual = (options.get("in_chans", channels), *((size, size) if isinstance(size, int) else size))
    axes: list[Document] = [{"symbol": "batch"}, *({"size": length} for length in usual)]
    return Loaded(model, axes=[axes], versions={"timm": timm.__version__})


def load_open_clip(name: str, settings: dict[str, str]) -> Loaded:
    """Loads a model for its image tower's dense features, unless `call` names a method."""
    import open_clip

    dense = "call" not in settings
    versions = {"open_clip": str(getattr(open_clip, "__version__", "unknown"))}
    if dense and not hasattr(open_clip.CLIP, "encode_dense"):
        raise InputError(
            f"open_clip {versions['open_clip']} has no encode_dense, which only DeCLIP's fork "
            "adds. Put that fork's src folder on PYTHONPATH, use examples/dense_clip.py, or "
            "measure the pooled features with call=encode_image"
        )
    if "weights" not in settings:
        raise InputError(
            f"open_clip:{name} needs weights=FILE, a pretrained tag, or weights=random"
        )
    weights = None if settings["weights"] == "random" else settings["weights"]
    if (
        weights
        and re.search(r"/|\.(pt|pth|bin|safetensors)$", weights)
        and not os.path.isfile(weights)
    ):
        raise InputError(f"the checkpoint '{weights}' does not exist")
    # The fork builds EVA-CLIP through a factory of its own, and takes the checkpoint as cache_dir.
    is_eva = "EVA" in name and hasattr(open_clip, "eva_clip")
    source = {"pretrained": "eva", "cache_dir": weights} if is_eva else {"pretrained": weights}
    try:
        model = open_clip.create_model(name, **source, **family(settings, "init."))
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"cannot create open_clip:{name}: {summarize(error)}") from error
    size = getattr(model.visual, "image_size", 224)
    usual = (3, *((size, size) if isinstance(size, int) else size))
    axes: list[Document] = [{"symbol": "batch"}, *({"size": length} for length in usual)]
    if not dense:
        is_image = "text" not in settings["call"]
        return Loaded(model, axes=[axes] if is_image else None, versions=versions)
    constants = {"keep_shape": True, "mode": "csa"}
    return Loaded(model.visual, None, [axes], "encode_dense", constants, versions=versions)
