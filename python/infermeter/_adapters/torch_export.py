"""Exports a PyTorch target to ONNX, built and called just as the PyTorch adapter would."""

import contextlib
import ctypes
import functools
import hashlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import torch_backend
from .bridge import Document, InputError, summarize
from .torch_layer_names import note_layers
from .torch_signature import Arguments
from .torch_tensors import Exports, leaves

# A protocol buffer holds 2 GiB.
_MOST_INLINE_BYTES = 1_800_000_000


class _Flat(torch.nn.Module):
    """Takes the tensors by position, and returns every tensor of the result."""

    def __init__(self, owner: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = owner  # Its weights thus become this module's parameters.
        self._call = call

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(tensor for _, tensor in leaves(self._call(*tensors)))


def _source_files(model: Any) -> Iterator[str]:
    """Lists the user's own modules, and the installed ones that define a layer."""
    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    ours = os.path.dirname(os.path.dirname(__file__))
    for module in list(sys.modules.values()):
        path = vars(module).get("__file__") if inspect.ismodule(module) else None
        if isinstance(path, str) and not path.startswith((*installed, ours)):
            yield path
    for layer in model.modules() if isinstance(model, torch.nn.Module) else ():
        yield getattr(sys.modules.get(type(layer).__module__), "__file__", None) or ""


def _open_axes(shapes: list[list[Document]]) -> list[dict[int, str]]:
    """Names, for each input, the axes that differ between the cases."""
    return [
        {
            axis: f"{infos[0]['name']}_{axis}" if axis else "batch"
            for axis, sizes in enumerate(zip(*(info["shape"] for info in infos), strict=True))
            if len(set(sizes)) > 1
        }
        for infos in zip(*shapes, strict=True)
    ]


def _widen(tensor: torch.Tensor, axes: dict[int, str]) -> torch.Tensor:
    """The exporter takes an axis of size 1 to be fixed."""
    repeats = [2 if i in axes and n == 1 else 1 for i, n in enumerate(tensor.shape)]
    return tensor.repeat(repeats) if 2 in repeats else tensor


def _capture(
    model: torch.nn.Module, tensors: tuple[torch.Tensor, ...], axes: list[dict[int, str]]
) -> Any:
    """Does what the exporter of PyTorch 2.11 does by itself.

    Earlier ones go on to trace the model when `torch.export` fails, which freezes its branches,
    and that of 2.6 also takes no names for axes. A program that is captured already is safe.
    """
    shapes = tuple(dict.fromkeys(one, torch.export.Dim.DYNAMIC) or None for one in axes)
    capture = functools.partial(
        torch.export.export, model, tensors, dynamic_shapes=(shapes,) if any(axes) else None
    )
    try:
        return capture(strict=False)
    except Exception:
        with contextlib.suppress(Exception):
            return capture(strict=True)
        raise


class Adapter(torch_backend.Adapter):
    def fingerprint(self, task: Document) -> str:
        """Hashes the weights, the code and an answer, which depends on all that they miss."""
        if self._loaded.precompiled:
            raise InputError("an AOTInductor package is compiled already, and cannot be exported")
        digest = hashlib.sha256(self._loaded.configuration.encode())
        self.bind(task)
        self.first_call()
        self.restore_inputs()
        self.seed()
        answer = list(leaves(self.call()))
        self._output_names = [name for name, _ in answer]
        for tensor in (*torch_backend.state_of(self._module), *(tensor for _, tensor in answer)):
            exports = Exports()
            address, size = exports.add("", tensor)["data"]
            digest.update((ctypes.c_char * size).from_address(address) if size else b"")
        for path in sorted(set(filter(os.path.isfile, _source_files(self._module)))):
            with open(path, "rb") as file:
                digest.update(file.read())
        return digest.hexdigest()

    def _arguments(self, tensors: tuple[torch.Tensor, ...]) -> Arguments:
        return self._signature.arguments(dict(zip(self._inputs, tensors, strict=True)))

    def _call_with(self, *tensors: torch.Tensor) -> Any:
        args, kwargs = self._arguments(tensors)
        return self._function(*args, **kwargs)

    def _examples(self, task: Document) -> tuple[tuple[torch.Tensor, ...], list[dict[int, str]]]:
        """Returns the inputs to export with, and the open axes of each."""
        self.replace_inputs(task["inputs"])  # The memory of the last task's is gone.
        axes = _open_axes(task["shapes"])
        return tuple(map(_widen, (tensor for _, tensor in self._inputs.values()), axes)), axes

    def save_program(self, task: Document) -> str:
        program = _capture(_Flat(self._module, self._call_with).eval(), *self._examples(task))
        torch.export.save(program, task["output"])
        return f"torch.export {torch.__version__}"

    def convert(self, task: Document) -> str:
        if len({tuple(len(info["shape"]) for info in case) for case in task["shapes"]}) > 1:
            raise InputError("one ONNX file cannot take inputs with different numbers of axes")
        if not self._output_names:
            raise InputError("cannot export to ONNX: the model returns no tensor")
        tensors, axes = self._examples(task)
        weights = sum(t.numel() * t.element_size() for t in torch_backend.state_of(self._module))
        export = functools.partial(
            torch.onnx.export,
            input_names=list(self._inputs),
            output_names=[f"output_{n}" if n in self._inputs else n for n in self._output_names],
            verbose=False,
        )
        # The tracing exporter would freeze a branch that depends on the data without a word, so it
        # is kept for TorchScript, which the other cannot read.
        traces = isinstance(self._module, torch.jit.ScriptModule)
        try:
            if traces:
                if self._function is not self._module:
                    raise ValueError("TorchScript exports its forward method only")
                args, kwargs = self._arguments(tensors)
                named = dict(zip(self._inputs, axes, strict=True))
                path = task["output"]
                export(self._module, args, path, kwargs=kwargs, dynamo=False, dynamic_axes=named)
            else:
                flat = _Flat(self._module, self._call_with).eval()
                if torch.__version__ < (2, 11):
                    program = export(_capture(flat, tensors, axes), tensors, dynamo=True)
                else:
                    shapes = (tuple(one or None for one in axes),) if any(axes) else None
                    program = export(flat, tensors, dynamo=True, dynamic_shapes=shapes)
                note_layers(program)
                program.save(task["output"], external_data=weights > _MOST_INLINE_BYTES)
        except MemoryError:
            raise
        except Exception as error:
            hint = "; it may export for one shape at a time" if any(axes) else ""
            cause = summarize(error.__cause__ or error)
            raise InputError(f"cannot export to ONNX: {cause}{hint}") from error
        return f"torch.onnx {torch.__version__}{', TorchScript exporter' if traces else ''}"
