"""Runs TensorRT engines. The C++ side owns the memory, the copies and the graph."""

import ctypes
import functools
import math
import sys
from collections.abc import Callable
from typing import Any

from . import tensorrt_signature
from .bridge import Document, InputError
from .tensorrt_library import BEFORE_10, IS_RTX, NAME, VERSION, load_plugins, log, trt

_Reserve = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p, ctypes.c_uint64)


class TensorRTError(Exception):
    """TensorRT failed at something that the user's input does not explain."""


def _require(success: object, action: str) -> None:
    if not success:
        raise TensorRTError(f"cannot {action}: {log.reason()}")


class _GrowingOutput(trt.IOutputAllocator):
    """Allocates an output whose shape depends on the data. TensorRT asks it in every call."""

    def __init__(self, growing: Document) -> None:
        trt.IOutputAllocator.__init__(self)
        self._reserve = functools.partial(_Reserve(growing["reserve"]), growing["slot"])
        self._elements = ctypes.c_int64.from_address(growing["elements"])
        self.shape = [-1]

    def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
        address: int = self._reserve(size)
        return address

    def reallocate_output_async(
        self, name: str, memory: int, size: int, alignment: int, stream: int
    ) -> int:
        return self.reallocate_output(name, memory, size, alignment)

    def notify_shape(self, name: str, shape: Any) -> None:
        self.shape = list(shape)
        self._elements.value = math.prod(self.shape)


class Adapter:
    def __init__(self, spec: Document) -> None:
        self._settings: dict[str, str] = spec["settings"]
        self._context: Any = None
        self._growing: dict[str, _GrowingOutput] = {}
        self.call: Callable[[], object] = bool

    def use_gpu(self, ordinal: int, stream: int) -> None:
        # TensorRT takes its device from the CUDA context that the worker has made current.
        self._stream = stream

    def load(self, address: int, size: int) -> Document:
        loaded: Document = {
            "runtime": NAME,
            "version": VERSION,
            "versions": {"python": sys.version.split()[0], trt.__name__: VERSION},
            "compiles": IS_RTX,
        }
        self._runtime = trt.Runtime(log)
        self._runtime.engine_host_code_allowed = self._settings.get("host_code") == "on"
        load_plugins(self._settings, self._runtime.get_plugin_registry())
        log.errors.clear()
        plan = (ctypes.c_char * size).from_address(address)
        # Behind a header the engine may lie at any address, which TensorRT need not expect.
        self._engine = self._runtime.deserialize_cuda_engine(bytes(plan) if address % 16 else plan)
        if self._engine is None:
            return loaded | {"errors": log.errors}
        signature = tensorrt_signature.describe(self._engine)
        self._outputs = [port["name"] for port in signature["outputs"]]
        self._unranged = [
            port["name"]
            for port in signature["inputs"]
            if port["holds_shape"] and not port["ranges"]
        ]
        if hasattr(self._engine, "get_engine_stat"):
            weights = self._engine.get_engine_stat(trt.EngineStat.TOTAL_WEIGHTS_SIZE)
            loaded["weights_bytes"] = weights if weights >= 0 else None
        return loaded | {"signature": signature, "warnings": list(log.warnings)}

    def _ask_engine(self, name: str) -> Any:
        """TensorRT 10.1 added second versions of the memory sizes, and 11 has only those."""
        return getattr(self._engine, f"{name}_v2" if hasattr(self._engine, f"{name}_v2") else name)

    def open_context(self, profile: int) -> Document:
        log.errors.clear()
        engine = self._engine
        # Left to itself, TensorRT would allocate for the largest profile, whichever is in use.
        needs_memory = engine.num_optimization_profiles > 1 and not (BEFORE_10 or IS_RTX)
        if needs_memory:
            strategy = trt.ExecutionContextAllocationStrategy.USER_MANAGED
            self._context = engine.create_execution_context(strategy)
        elif IS_RTX:
            # By default it would swap faster kernels in while it is being timed.
            config = self._config = engine.create_runtime_config()
            eager = trt.DynamicShapesKernelSpecializationStrategy.EAGER
            config.dynamic_shapes_kernel_specialization_strategy = eager
            self._context = engine.create_execution_context(config)
        else:
            self._context = engine.create_execution_context()
        _require(self._context is not None, "create an execution context")
        if profile != self._context.active_optimization_profile:
            try:
                self._context.set_optimization_profile_async(profile, self._stream)
            except RuntimeError as error:
                raise TensorRTError(f"cannot select profile {profile}: {log.reason()}") from error
        if needs_memory:
            size = self._ask_engine("get_device_memory_size_for_profile")(profile)
        else:
            size = self._ask_engine("device_memory_size")
        return {"activations_bytes": size, "needs_memory": needs_memory}

    def set_memory(self, address: int, size: int) -> None:
        if hasattr(self._context, "set_device_memory"):
            self._context.set_device_memory(address, size)
        else:
            self._context.device_memory = address

    def set_inputs(self, inputs: list[Document]) -> None:
        for tensor in inputs:
            name = tensor["name"]
            is_open = -1 in list(self._engine.get_tensor_shape(name))
            if is_open and not self._context.set_input_shape(name, tensor["shape"]):
                raise InputError(f"the engine refused the shape of '{name}': {log.reason()}")
            _require(self._context.set_tensor_address(name, tensor["address"]), f"bind '{name}'")
        try:
            unspecified = self._context.infer_shapes()
        except RuntimeError as error:
            advice = "check --shape"
            if self._unranged:
                advice = (
                    f"{NAME} does not tell which values '{self._unranged[0]}' may hold, so give "
                    "them with --input, and their profile with profile=N"
                )
            raise InputError(
                f"the engine cannot take these shapes together; {advice}. {log.reason()}"
            ) from error
        _require(not unspecified, f"settle the shapes of {', '.join(unspecified)}")

    def move_inputs(self, inputs: list[Document]) -> None:
        for tensor in inputs:
            name = tensor["name"]
            _require(self._context.set_tensor_address(name, tensor["address"]), f"bind '{name}'")

    def output_shapes(self) -> list[list[int]]:
        return [
            self._growing[name].shape
            if name in self._growing
            else list(self._context.get_tensor_shape(name))
            for name in self._outputs
        ]

    def set_output(self, tensor: Document) -> None:
        name = tensor["name"]
        _require(self._context.set_tensor_address(name, tensor["address"]), f"bind '{name}'")

    def set_growing_output(self, growing: Document) -> None:
        name = growing["name"]
        self._growing[name] = _GrowingOutput(growing)
        _require(self._context.set_output_allocator(name, self._growing[name]), f"bind '{name}'")

    def inspect(self) -> str:
        inspector = self._engine.create_engine_inspector()
        if inspector is None:
            return ""
        inspector.execution_context = self._context
        return inspector.get_engine_information(trt.LayerInformationFormat.JSON) or ""

    def prepare_calls(self) -> None:
        # An engine that can be inspected would otherwise describe each layer to NVTX in each call.
        self._context.nvtx_verbosity = trt.ProfilingVerbosity.NONE
        log.errors.clear()
        self.call = functools.partial(self._context.execute_async_v3, self._stream)

    def time_layers(self, unprofiled: int, calls: int) -> list[Document]:
        from .tensorrt_layers import time_layers

        return time_layers(self._context, self.call, self.inspect(), unprofiled, calls)

    def require_no_errors(self) -> None:
        """A layer's failure may be logged by a call that still reports success."""
        _require(not log.errors, "run the engine")

    def close_context(self) -> None:
        self.call, self._context = bool, None
        self._growing.clear()
