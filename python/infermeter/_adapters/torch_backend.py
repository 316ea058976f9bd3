"""Runs PyTorch models. The adapter's methods are those of the C++ `Backend`."""

import contextlib
import ctypes
import functools
import gc
import os
import re
import sys
import zlib
from typing import Any

import torch

from . import checkout, torch_targets, torch_zoos, user_code
from .bridge import Document, InputError, summarize
from .outputs import Outputs, unfinished_work
from .settings import family
from .torch_calls import Call, capture_graph, use_stream, with_copies
from .torch_signature import Signature
from .torch_tensors import DTYPE_NAMES, DTYPES, Exports, view

_LOWEST_FIRST = ("fp8e5m2", "fp8e4m3", "bf16", "fp16", "fp32", "fp64")
_INPUT_ERRORS = (RuntimeError, ValueError, TypeError, IndexError, AssertionError, AttributeError)
_ABOUT_INPUTS = re.compile(
    r"shape|size|dimension|channels|dtype|scalar type|indices|Input (height|width|type)|"
    r"Guard failed|Expected input|unmatched dim|dim value|positional argument|keyword argument",
)


def state_of(model: Any) -> list[torch.Tensor]:
    if not isinstance(model, torch.nn.Module):
        return []
    return [t for t in (*model.parameters(), *model.buffers()) if not torch.nn.parameter.is_lazy(t)]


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
        self._dtype = DTYPES.get(self._settings.get("dtype", "").replace("tf32", "fp32"))
        self._device = torch.device("cpu")
        self._exports = Exports()
        self._inputs: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}
        self._static_result: Any = None
        self._outputs = Outputs(None)
        self.call: Call = object
        if self._graph and self._compile in ("reduce-overhead", "max-autotune"):
            raise InputError(f"compile={self._compile} replays CUDA graphs itself; drop cuda_graph")
        preload(spec["target"], self._compile)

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
        if loaded.precompiled and (self._dtype or self._compile != "off"):
            raise InputError(
                "an AOTInductor package is compiled already: dtype and compile cannot change it"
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
            self._module.to(self._device, self._dtype)

        constants = loaded.constants | family(self._settings, "arg.")
        if "mode" in self._settings:
            constants["mode"] = self._settings["mode"]
        user_code.check_keywords(
            getattr(self._function, "forward", self._function), constants, "arg."
        )
        self._signature = Signature(loaded, self._function, constants)
        return {
            "inputs": self._describe_inputs(),
            "compiles": self._compile != "off"
            or hasattr(loaded.model, "_torchdynamo_orig_callable"),
            "weights_digest": digest,
            "versions": self._versions(),
        }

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
        if self._inputs:
            self.call, self._static_result, self._inputs = object, None, {}
            if self._compile != "off":
                torch.compiler.reset()  # Otherwise the next shape is compiled as a dynamic one.
            gc.collect()
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()

    def bind(self, workload: Document) -> None:
        for document in workload["inputs"]:
            original = view(document)
            self._inputs[document["info"]["name"]] = (
                original,
                original.to(self._device, copy=True),
            )
        tensors = {name: tensor for name, (_, tensor) in self._inputs.items()}
        if self._spec["target"].startswith("timm:"):
            self._fit_timm_model(next(iter(tensors.values())))
        args, kwargs = self._signature.arguments(tensors)
        function = self._function
        if self._compile != "off":
            function = torch.compile(function, mode=self._compile)
        self.call = functools.partial(function, *args, **kwargs)

    def _fit_timm_model(self, image: torch.Tensor) -> None:
        """Vision transformers resample their position embeddings for another size."""
        size = tuple(image.shape[-2:])
        embedding = getattr(self._module, "patch_embed", None)
        built_for = tuple(getattr(embedding, "img_size", None) or size)
        if built_for != size and hasattr(self._module, "set_input_size"):
            self._module.set_input_size(img_size=size)
            self._module.to(self._device, self._dtype)

    def _refusal(self, error: Exception) -> InputError | None:
        """Explains an error of the first call, if the inputs are its likely cause."""
        left_out = self._signature.left_out(self._inputs)
        named = [name for name in left_out if re.search(rf"\b{name}\b", str(error))]
        if named or (left_out and "NoneType" in str(error)):
            names = named or left_out
            return InputError(
                f"the model failed without its optional input {' or '.join(names[:5])}; if it "
                f"needs that, add --shape {names[0]}=SHAPE or --input {names[0]}=file.npy. "
                f"{summarize(error)}"
            )
        if isinstance(error, AttributeError) or not _ABOUT_INPUTS.search(str(error)):
            return None
        given = ", ".join(
            f"{name}={'x'.join(map(str, t.shape)) or 'scalar'}:{DTYPE_NAMES[t.dtype]}"
            for name, (t, _) in self._inputs.items()
        )
        return InputError(
            f"the model refused its input ({given}); check --shape. {summarize(error)}"
        )

    def first_call(self) -> None:
        torch_targets.seed_all(self._spec["seed"])
        try:
            problem = unfinished_work(self.call())
        except _INPUT_ERRORS as error:
            if "memory" in str(error) or not (refusal := self._refusal(error)):
                raise
            raise refusal from error
        if problem:
            raise InputError(f"the model {problem}")
        copies = self._spec["timing"] == "end-to-end" and self._device.type == "cuda"
        if self._graph:
            replay, result = capture_graph(self.call)
            self._static_result = result
            self.call = (lambda: replay() or result) if copies else replay
        if copies:
            self._restore_inputs()
            self.call = with_copies(self.call, [tensor for _, tensor in self._inputs.values()])

    def _restore_inputs(self) -> None:
        for original, tensor in self._inputs.values():
            tensor.copy_(original)

    def outputs(self) -> list[Document]:
        self._restore_inputs()
        torch_targets.seed_all(self._spec["seed"])
        result = self.call()
        if self._device.type == "cuda":
            torch.cuda.synchronize()
        self._outputs = Outputs(self._static_result if self._graph else result)
        return self._outputs.documents

    def _uses_tf32(self) -> tuple[bool, bool]:
        """Answers for matrix products, and for convolutions."""
        if self._device.type != "cuda" or torch.cuda.get_device_capability()[0] < 8:
            return False, False
        if os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
            return False, False
        matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
        try:
            return matmul.allow_tf32, cudnn.allow_tf32
        except RuntimeError:  # The model set the newer flags, so the older are unreadable.
            return matmul.fp32_precision == "tf32", cudnn.conv.fp32_precision == "tf32"

    def _precision(self) -> str | None:
        state = state_of(self._module)
        modules = self._module.modules() if isinstance(self._module, torch.nn.Module) else ()
        if any(".quantized" in type(module).__module__ for module in modules):
            return "int8"
        used = {DTYPE_NAMES.get(t.dtype) for t in (*state, *(t for t, _ in self._inputs.values()))}
        lowest = next((name for name in _LOWEST_FIRST if name in used), None)
        matmul, convolution = self._uses_tf32()
        # Where the weights are out of sight, a convolution cannot be ruled out.
        convolves = not state or any(tensor.dim() > 2 for tensor in state)
        return "tf32" if lowest == "fp32" and (matmul or (convolution and convolves)) else lowest

    def status(self) -> Document:
        self._exports.clear()
        self._outputs = Outputs(None)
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
            details["tf32_matmul"], details["tf32_convolution"] = self._uses_tf32()
            status["gpu_allocated_bytes"] = torch.cuda.max_memory_allocated()
        if self._compile != "off" and graphs == 0:
            message = "ran eagerly: torch.compile captured nothing. Try TORCH_LOGS=graph_breaks."
            status["warnings"].append({"code": "not-compiled", "message": message})
        return status
