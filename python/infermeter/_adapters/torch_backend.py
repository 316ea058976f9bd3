"""Runs PyTorch models. The adapter's methods are those of `Backend` and `Checkable` in C++."""

import contextlib
import ctypes
import functools
import gc
import os
import sys
import zlib
from typing import Any

import torch

from . import checkout, user_code
from .bridge import Document, InputError
from .outputs import Outputs
from .settings import family
from .targets import torch_targets, torch_zoos
from .torch_calls import Call, capture_graph, use_stream, with_copies
from .torch_inputs import InputBuffer, laid_out
from .torch_layer_outputs import read_layers
from .torch_layer_times import time_layers
from .torch_precision import (
    HALVES,
    lowest_type,
    tf32_by_weights,
    tf32_changes_the_answer,
    tf32_is_allowed,
)
from .torch_refusals import explaining_refusal
from .torch_results import (
    poison_gpu_memory,
    poison_new_host_memory,
    read_outputs,
    work_left_undone,
)
from .torch_signature import Signature
from .torch_tensors import DTYPE_NAMES, DTYPES, Exports, view
from .trees import walk


def state_of(model: Any) -> list[torch.Tensor]:
    if not isinstance(model, torch.nn.Module):
        return []
    return [t for t in (*model.parameters(), *model.buffers()) if not torch.nn.parameter.is_lazy(t)]


def is_compiled(model: Any) -> bool:
    return hasattr(model, "_torchdynamo_orig_callable")


def _digest(model: Any) -> str:
    """Hashes the start of each weight, which is enough to tell two random draws apart."""
    digest, exports = 0, Exports()
    for tensor in state_of(model):
        if tensor.layout == torch.strided and tensor.dtype in DTYPE_NAMES and not tensor.is_meta:
            address, size = exports.add("", tensor.detach().flatten()[:1024].float())["data"]
            digest = zlib.crc32(ctypes.string_at(address, size), digest)
    return f"{digest:08x}"


def preload(target: str, compile_mode: str) -> None:
    """Makes the slow imports, so that they count neither as loading nor as compiling."""
    torch_zoos.preload(target)
    if compile_mode != "off":
        import torch._inductor.compile_fx as _  # noqa: F401


class Adapter:
    def __init__(self, spec: Document) -> None:
        self._spec = spec
        self._settings: dict[str, str] = spec["settings"]
        self._compile = self._settings.get("compile", "off")
        self._graph = self._settings.get("cuda_graph") == "on"
        self._channels_last = self._settings.get("layout") == "channels_last"
        self._dtype = DTYPES.get(self._settings.get("dtype", "").replace("tf32", "fp32"))
        self._device = torch.device("cpu")
        self._exports = Exports()
        self._buffers: dict[str, InputBuffer] = {}
        self._pinned: dict[str, torch.Tensor] = {}
        self._landings: dict[str, torch.Tensor] = {}
        self._reset: Call = object
        self._output_types: set[torch.dtype] = set()
        self._needs_tf32: bool | None = None
        self._peak_bytes = 0
        self.kept: Any = None
        self._static_result: Any = None
        self._outputs = Outputs(None)
        self._callee: Any = object
        self.call: Call = object
        if self._graph and self._compile in ("reduce-overhead", "max-autotune"):
            raise InputError(f"compile={self._compile} replays CUDA graphs itself; drop cuda_graph")
        preload(spec["target"], self._compile)

    @property
    def _inputs(self) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
        """Each input's original values, and the tensor that the model gets."""
        return {name: (buffer.original, buffer.tensor) for name, buffer in self._buffers.items()}

    def use_gpu(self, ordinal: int, stream: int) -> None:
        self._device = use_stream(ordinal, stream)

    def _apply_global_settings(self) -> None:
        if "threads" in self._settings:
            torch.set_num_threads(int(self._settings["threads"]))
        if self._settings.get("dtype") in ("fp32", "tf32"):
            allowed = self._settings["dtype"] == "tf32"
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed

    def load(self) -> Document:
        self._apply_global_settings()
        self._loaded = loaded = torch_targets.load(self._spec, self._device, self._dtype)
        # They are applied again, since keys overrule what the model's own code sets.
        self._apply_global_settings()
        torch.set_grad_enabled(False)
        if loaded.precompiled and (self._dtype or self._compile != "off" or self._channels_last):
            raise InputError(
                "an AOTInductor package is compiled already: dtype, layout and compile cannot "
                "change it"
            )
        digest = _digest(loaded.model)
        self._function = loaded.model
        if method := self._settings.get("call", loaded.method):
            self._function = user_code.follow(loaded.model, method, "the model")
            if not callable(self._function):
                raise InputError(f"call={method} is not a method")
        # A factory may return a bound method; its module must move all the same.
        self._module = getattr(loaded.model, "__self__", loaded.model)
        if isinstance(self._module, torch.nn.Module):
            with contextlib.suppress(NotImplementedError):  # Exported programs have no modes.
                self._module.eval()
            self._convert_module()

        if "reset" in self._settings:
            self._reset = self._find_reset(self._settings["reset"])
        constants = loaded.constants | family(self._settings, "arg.")
        if "mode" in self._settings:
            constants["mode"] = self._settings["mode"]
        user_code.check_keywords(
            getattr(self._function, "forward", self._function), constants, "arg."
        )
        self._signature = Signature(loaded, self._function, constants)
        return {
            "inputs": self._describe_inputs(),
            "compiles": self._compile != "off" or is_compiled(loaded.model),
            "weights_digest": digest,
            "versions": self._versions(),
        }

    def _convert_module(self) -> None:
        self._module.to(self._device, self._dtype)
        # `Module.to` cannot set the layout, since it fails on weights with five axes.
        for tensor in state_of(self._module) if self._channels_last else ():
            tensor.data = laid_out(tensor.data, channels_last=True)

    def _find_reset(self, name: str) -> Call:
        """Looks in the model, and then in the file or module that the target names."""
        source = self._spec["target"].rpartition(":")[0]
        homes = [
            module
            for key, module in list(sys.modules.items())
            if key == source
            or getattr(module, "__dict__", {}).get("__file__") == os.path.abspath(source)
        ]
        first = name.partition(".")[0]
        owner = next((one for one in (self._module, *homes) if hasattr(one, first)), None)
        if owner is None:
            known = (known for one in (self._module, *homes) for known in dir(one))
            raise InputError(
                f"reset={name} is neither a method of the model nor a function beside it"
                f"{user_code.suggestion(first, known)}"
            )
        function: Call = user_code.follow(owner, name, "the model")
        if not callable(function) or any(
            map(user_code.is_required, user_code.parameters(function) or ())
        ):
            raise InputError(f"reset={name} must be a function or a method without arguments")
        return function

    def _describe_inputs(self) -> list[Document]:
        inputs = self._signature.describe(self._exports)
        weights = (t.dtype for t in state_of(self._module) if t.is_floating_point())
        own = None if self._loaded.example else next(weights, torch.float32)
        for spec in inputs:
            spec["float_type"] = DTYPE_NAMES.get(self._dtype or own)
            spec["float_type_is_forced"] = self._dtype is not None
        return inputs

    def _versions(self) -> dict[str, str]:
        versions = {"python": sys.version.split()[0], "torch": str(torch.__version__)}
        if self._device.type == "cuda":
            versions["torch.cuda"] = str(torch.version.cuda)
            versions["torch.cudnn"] = str(torch.backends.cudnn.version())
        return versions | self._loaded.versions

    def unbind(self) -> None:
        self._exports.clear()
        self._peak_bytes, self._needs_tf32 = 0, None
        if self._buffers:
            self.call = self._callee = object
            self._static_result, self._buffers, self._pinned, self._landings = None, {}, {}, {}
            if self._compile != "off":
                torch.compiler.reset()  # Otherwise the next shape is compiled as a dynamic one.
            gc.collect()
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()

    def bind(self, workload: Document) -> None:
        for document in workload["inputs"]:
            buffer = InputBuffer(view(document), self._device, self._channels_last)
            self._buffers[document["info"]["name"]] = buffer
        if self._spec["target"].startswith("timm:"):
            self._fit_timm_model(next(iter(self._buffers.values())).tensor)
        self._callee = self._function
        if self._compile != "off":
            self._callee = torch.compile(self._function, mode=self._compile)
        self.call = self._bound_to_buffers(self._callee)

    def _bound_to_buffers(self, function: Any) -> Call:
        tensors = {name: buffer.tensor for name, buffer in self._buffers.items()}
        args, kwargs = self._signature.arguments(tensors)
        return functools.partial(function, *args, **kwargs)

    def _fit_timm_model(self, image: torch.Tensor) -> None:
        """Vision transformers resample their position embeddings for another size."""
        size = tuple(image.shape[-2:])
        embedding = getattr(self._module, "patch_embed", None)
        built_for = tuple(getattr(embedding, "img_size", None) or size)
        if built_for != size and hasattr(self._module, "set_input_size"):
            self._module.set_input_size(img_size=size)
            self._convert_module()

    def first_call(self) -> None:
        self.seed()
        self.reset()
        given = {name: buffer.original for name, buffer in self._buffers.items()}
        with explaining_refusal(given, self._signature.left_out(given)):
            result = self.call()
        self._require_finished(result)
        self._output_types = {x.dtype for _, x in walk(result) if isinstance(x, torch.Tensor)}
        del result
        copies = self._spec["timing"] == "end-to-end" and self._device.type == "cuda"
        if self._graph:
            replay, static = capture_graph(self.call, self._prepare_call)
            self._static_result = static
            self.call = (lambda: replay() or static) if copies else replay
        if copies:
            self._pinned = {
                name: laid_out(buffer.original, self._channels_last).pin_memory()
                for name, buffer in self._buffers.items()
            }
            self._add_copies()

    def _add_copies(self) -> None:
        sources = [(self._buffers[name].tensor, pinned) for name, pinned in self._pinned.items()]
        self.call = with_copies(self.call, sources, self._landings)

    @staticmethod
    def _require_finished(result: Any) -> None:
        if problem := work_left_undone(result):
            raise InputError(f"the model {problem}")

    def _prepare_call(self) -> None:
        self.restore_inputs()
        self.reset()

    def restore_inputs(self) -> None:
        for buffer in self._buffers.values():
            buffer.restore()

    def replace_inputs(self, documents: list[Document]) -> None:
        for document in documents:
            name = document["info"]["name"]
            self._buffers[name].original = view(document)
            if self._pinned:
                self._pinned[name].copy_(self._buffers[name].original)
        self.restore_inputs()

    def move_inputs(self) -> None:
        if self._graph:
            return
        self._buffers = {
            name: InputBuffer(buffer.original, self._device, self._channels_last)
            for name, buffer in self._buffers.items()
        }
        self.call = self._bound_to_buffers(self._callee)
        if self._pinned:
            self._add_copies()
        if self._device.type == "cuda":
            torch.cuda.empty_cache()  # The old buffers would count as the model's memory.

    def changed_inputs(self) -> list[str]:
        return [name for name, buffer in self._buffers.items() if buffer.is_changed()]

    def draw_inputs(self, seed: int) -> list[Document]:
        assert self._loaded.draw is not None
        self._outputs = Outputs(self._signature.tensors_in(self._loaded.draw(seed)))
        return self._outputs.documents

    def reset(self) -> None:
        self._reset()

    def seed(self) -> None:
        torch_targets.seed_all(self._spec["seed"])

    def poison(self) -> None:
        if self._device.type == "cuda":
            poison_gpu_memory(self._device, self._static_result)
        else:
            poison_new_host_memory(True)

    def take_outputs(self) -> list[Document]:
        result, self.kept = self._static_result if self._graph else self.kept, None
        self._require_finished(result)
        self._outputs = read_outputs(result, self._landings)
        return self._outputs.documents

    def release_outputs(self) -> None:
        self._outputs = Outputs(None)

    def begin_check(self) -> None:
        if self._device.type == "cuda":
            self._peak_bytes = max(self._peak_bytes, torch.cuda.max_memory_allocated())

    def end_check(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        else:
            poison_new_host_memory(False)

    def _call_for_layers(self) -> tuple[Call, Any]:
        """Returns the call without its CUDA graph, and the model unless hooks would recompile."""
        compiles = self._compile != "off" or is_compiled(self._loaded.model)
        return self._bound_to_buffers(self._callee), None if compiles else self._module

    def time_layers(self, unprofiled: int, calls: int) -> Document:
        call, model = self._call_for_layers()
        on_gpu = self._device.type == "cuda"
        return {"layers": time_layers(call, self._prepare_call, model, on_gpu, unprofiled, calls)}

    def read_layers(self, only: str) -> Document:
        self._exports.clear()
        self._prepare_call()
        self.seed()
        return {"outputs": read_layers(*self._call_for_layers(), only, self._exports)}

    def _seeded_eager_call(self) -> Any:
        self._prepare_call()
        self.seed()
        return self._bound_to_buffers(self._function)()

    def _probe_for_tf32(self) -> bool:
        """The probe is not compiled, so it may need far more memory than the contender does."""
        if self._needs_tf32 is not None:
            return self._needs_tf32
        self.begin_check()
        try:
            self._needs_tf32 = tf32_changes_the_answer(self._seeded_eager_call)
        except (RuntimeError, MemoryError):  # cuDNN's and the host's allocators raise plain errors.
            self._needs_tf32 = False
        torch.cuda.empty_cache()
        self.end_check()
        # One call of its own takes back the memory that the contender needs, before it is timed.
        self._prepare_call()
        self.call()
        self.restore_inputs()
        torch.cuda.synchronize()
        return self._needs_tf32

    def _precision(self) -> str | None:
        state = state_of(self._module)
        inputs = (buffer.original for buffer in self._buffers.values())
        types = {tensor.dtype for tensor in (*state, *inputs)}
        lowest = lowest_type(self._module, types | (self._output_types & HALVES))
        if lowest != "fp32":
            return lowest
        known = tf32_by_weights(self._module, state, self._device, self._settings.get("dtype"))
        return "tf32" if (self._probe_for_tf32() if known is None else known) else lowest

    def status(self) -> Document:
        self._exports.clear()
        dynamo = sys.modules.get("torch._dynamo.utils")
        graphs = dynamo.counters["stats"]["unique_graphs"] if dynamo else 0
        details = {"version": str(torch.__version__), "threads": torch.get_num_threads()}
        status: Document = {
            "precision": self._precision(),
            "details": details,
            "compilations": graphs,
            "imports": checkout.imports() or None,
            "warnings": checkout.warnings(),
        }
        if self._device.type == "cuda":
            details["tf32_matmul"], details["tf32_convolution"] = tf32_is_allowed(self._device)
            status["gpu_allocated_bytes"] = max(self._peak_bytes, torch.cuda.max_memory_allocated())
        if self._compile != "off" and graphs == 0:
            message = "ran eagerly: torch.compile captured nothing. Try TORCH_LOGS=graph_breaks."
            status["warnings"].append({"code": "not-compiled", "message": message})
        return status
