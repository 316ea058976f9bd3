"""Loads TorchScript, exported programs and AOTInductor packages."""

import os
import re
import zipfile

import torch

from ..bridge import Document, InputError, summarize
from .torch_loaded import Loaded


def load_archive(path: str, device: torch.device) -> Loaded:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile as error:
        raise InputError(f"'{path}' is truncated or damaged: {error}") from error

    def holds(pattern: str) -> bool:
        """Matches whole names, since the top folder and those of the code are named by the user."""
        return any(re.fullmatch(f"([^/]+/)?({pattern})", name) for name in names)

    if holds("data/aotinductor/.+"):
        loader = _load_package
    elif holds(r"models/[^/]+\.json|serialized_exported_program\.json"):
        loader = _load_program
    elif holds(r"constants\.pkl"):
        loader = _load_script
    elif holds(r"data\.pkl"):
        raise InputError(
            f"'{path}' is a state dict or a pickled checkpoint, not a model that can run. Load it "
            "in a function that returns the model, and pass file.py:FUNCTION"
        )
    else:
        raise InputError(f"'{path}' is a zip archive, but not a TorchScript or .pt2 file")
    try:
        return loader(path, device)
    except (InputError, MemoryError, torch.cuda.OutOfMemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"PyTorch {torch.__version__} cannot load '{path}': {summarize(error)}"
        ) from error


def _load_script(path: str, device: torch.device) -> Loaded:
    if not hasattr(torch.jit, "load"):
        raise InputError(
            f"'{path}' is TorchScript, which PyTorch {torch.__version__} no longer loads; export a "
            ".pt2 file, or name an older environment with --python"
        )
    return Loaded(torch.jit.load(path, map_location=device))


def _load_program(path: str, device: torch.device) -> Loaded:
    from torch.export.passes import move_to_device_pass

    program = move_to_device_pass(torch.export.load(path), device)
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    inputs = (values.get(name) for name in program.graph_signature.user_inputs)
    axes: list[list[Document]] = [
        [
            {"size": size, "fixed": True} if isinstance(size, int) else {"symbol": str(size)}
            for size in value.shape
        ]
        for value in inputs
        if isinstance(value, torch.Tensor)
    ]
    return Loaded(program.module(), program.example_inputs, axes)


def _load_package(path: str, device: torch.device) -> Loaded:
    import torch._inductor.codecache

    # Without this, a package reads out of bounds when it is given another shape than its own.
    os.environ.setdefault("AOTI_RUNTIME_CHECK_INPUTS", "1")
    model = torch._inductor.aoti_load_package(path)
    built_for = model.get_metadata().get("AOTI_DEVICE_KEY", device.type)
    if built_for != device.type:
        raise InputError(f"'{path}' was compiled for {built_for}; pass --device {built_for}")
    return Loaded(model, precompiled=True)
