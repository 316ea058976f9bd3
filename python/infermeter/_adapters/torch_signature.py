"""Describes the inputs of a PyTorch callable, and puts tensors in their places."""

import inspect
from collections.abc import Callable, Container
from typing import Any

import torch
from torch.utils import _pytree as pytree

from . import user_code
from .bridge import Document
from .targets.torch_loaded import Loaded
from .torch_tensors import Exports, name_of_type

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_UNNAMED_INPUTS = 16


def _parameters(function: Any) -> list[inspect.Parameter]:
    function = function.forward if isinstance(function, torch.nn.Module) else function
    kinds = inspect.Parameter
    if hasattr(function, "schema"):  # TorchScript
        return [
            kinds(
                argument.name.replace(".", "_"),
                kinds.POSITIONAL_OR_KEYWORD,
                default=None if argument.has_default_value() else kinds.empty,
            )
            for argument in function.schema.arguments
            if argument.name != "self"
        ]
    known = user_code.parameters(function)
    expanded = []
    for parameter in [kinds("args", kinds.VAR_POSITIONAL)] if known is None else known:
        if parameter.kind is kinds.VAR_POSITIONAL:
            expanded += [
                kinds(f"input{i}", kinds.POSITIONAL_ONLY, default=None)
                for i in range(_UNNAMED_INPUTS)
            ]
        elif parameter.kind is not kinds.VAR_KEYWORD:
            expanded.append(parameter)
    return expanded


def _index_bound(model: Any, name: str) -> int | None:
    """Token ids may span the vocabulary; other integers must suit the smallest table."""
    if not isinstance(model, torch.nn.Module):
        return None
    tables = [
        (path, module.weight.shape[0])
        for path, module in model.named_modules()
        if getattr(module, "original_name", type(module).__name__) in ("Embedding", "EmbeddingBag")
        or isinstance(module, torch.nn.Embedding)
        if isinstance(getattr(module, "weight", None), torch.Tensor)
    ]
    if "input_ids" in name:
        tables = [t for t in tables if not any(w in t[0] for w in ("pos", "type", "wpe", "rel"))]
    return min((int(rows) for _, rows in tables), default=None)


class Signature:
    def __init__(
        self, loaded: Loaded, function: Callable[..., Any], constants: dict[str, Any]
    ) -> None:
        self._loaded = loaded
        self._constants = constants
        self._all_parameters = _parameters(function)
        self._parameters = [p for p in self._all_parameters if p.name not in constants]
        self._leaves: list[Any] = []
        self._names: dict[str, int] = {}
        if loaded.example is not None:
            self._flatten_example(*loaded.example)

    def _flatten_example(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        names = self._loaded.input_names or [parameter.name for parameter in self._all_parameters]
        labels = [names[i] if i < len(names) else f"input{i}" for i in range(len(args))]
        self._leaves, self._structure = pytree.tree_flatten((tuple(args), kwargs))
        position = 0
        for label, value in [*zip(labels, args, strict=True), *kwargs.items()]:
            parts = pytree.tree_flatten(value)[0]
            for i, part in enumerate(parts):
                if isinstance(part, torch.Tensor) and label not in self._constants:
                    self._names[label if len(parts) == 1 else f"{label}.{i}"] = position + i
            position += len(parts)

    def describe(self, exports: Exports) -> list[Document]:
        inputs = (
            self._from_parameters() if self._loaded.example is None else self._from_example(exports)
        )
        for spec, axes in zip(inputs, self._loaded.axes or (), strict=False):
            spec["axes"] = axes
        for spec in inputs:
            if "index_bound" not in spec:
                spec["index_bound"] = _index_bound(self._loaded.model, spec["name"])
        return inputs

    def _from_parameters(self) -> list[Document]:
        inputs: list[Document] = [
            {"name": p.name, "required": user_code.is_required(p)} for p in self._parameters
        ]
        if declared := [spec for spec in inputs if spec["name"] in self._loaded.inputs]:
            others = [spec for spec in inputs if spec not in declared]
            described = self._loaded.inputs
            return [
                spec | described[spec["name"]] | {"required": True} for spec in declared
            ] + others
        # Hugging Face's models, among others, give every parameter a default.
        if inputs and self._parameters[0].default is None:
            inputs[0]["required"] = True
        return inputs

    def _from_example(self, exports: Exports) -> list[Document]:
        inputs = []
        for name, position in self._names.items():
            tensor = self._leaves[position]
            spec: Document = {
                "name": name,
                "dtype": name_of_type(tensor, name),
                "axes": [{"size": size} for size in tensor.shape],
                "example": exports.add(name, tensor),
                "is_drawn": self._loaded.draw is not None,
            }
            if tensor.numel() and tensor.dtype in (torch.int64, torch.int32):
                spec["index_bound"] = int(tensor.max()) + 1
            inputs.append(spec)
        return inputs

    def tensors_in(self, args: tuple[Any, ...]) -> list[torch.Tensor]:
        """Lists the inputs among arguments that are laid out like the example's."""
        leaves, structure = pytree.tree_flatten((args, {}))
        return [leaves[i] for i in self._names.values()] if structure == self._structure else []

    def left_out(self, given: Container[str]) -> list[str]:
        """Lists the parameters that stay None, as a model's optional inputs do by default."""
        if self._loaded.example is not None:
            return []
        return [
            p.name
            for p in self._parameters
            if p.default is None and p.kind is not p.POSITIONAL_ONLY and p.name not in given
        ]

    def arguments(self, tensors: dict[str, torch.Tensor]) -> Arguments:
        if self._loaded.example is None:
            return self._place(tensors | self._constants)
        leaves = list(self._leaves)
        for name, tensor in tensors.items():
            leaves[self._names[name]] = tensor
        args, kwargs = pytree.tree_unflatten(leaves, self._structure)
        constants, args = dict(self._constants), list(args)
        for i, parameter in enumerate(self._all_parameters[: len(args)]):
            args[i] = constants.pop(parameter.name, args[i])
        return tuple(args), kwargs | constants

    def _place(self, values: dict[str, Any]) -> Arguments:
        """Passes by position as far as there is no gap, as models are usually called."""
        args = []
        for parameter in self._all_parameters:
            if parameter.name not in values or parameter.kind is parameter.KEYWORD_ONLY:
                break
            args.append(values.pop(parameter.name))
        return tuple(args), values
