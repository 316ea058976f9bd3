"""The execution context, which checks the addresses that it is given and computes on them."""

import ctypes
import math

import numpy as np

from . import graph
from . import vocabulary as trt
from .vocabulary import OLD, RELEASE, Dims, complain, only_if, require

_ALIGNMENT = 256


def _device_bytes_at(address):
    """How much device memory is allocated from `address` on; none for an address on the host."""
    import cupy

    if cupy.cuda.runtime.pointerGetAttributes(address).type != cupy.cuda.runtime.memoryTypeDevice:
        return 0
    base, size = ctypes.c_uint64(), ctypes.c_size_t()
    ctypes.CDLL("libcuda.so.1").cuMemGetAddressRange_v2(
        ctypes.byref(base), ctypes.byref(size), ctypes.c_uint64(address)
    )
    return base.value + size.value - address


def _device_array(name, address, shape, dtype):
    import cupy

    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not address or _device_bytes_at(address) < max(size, 1):
        raise ValueError(f"the address of {name} is not set, or is not {size} bytes on the device")
    memory = cupy.cuda.UnownedMemory(address, size, None)
    return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))


class Context:
    __slots__ = (
        "_addresses",
        "_allocators",
        "_calls",
        "_engine",
        "_memory",
        "_plan",
        "_pool",
        "_profile",
        "_shapes",
        "_user_managed",
        "_weights",
        "nvtx_verbosity",
        "profiler",
    )

    def __init__(self, engine, user_managed):
        self._engine, self._plan, self._user_managed = engine, engine._plan, user_managed
        self._addresses, self._allocators, self._calls, self._memory = {}, {}, 0, 0
        self.set_optimization_profile_async(0, 1)

    active_optimization_profile = property(lambda self: self._profile)

    def _refuse(self, message):
        return complain(self._engine._logger, f"Error Code 3: API Usage Error ({message})", False)

    def set_optimization_profile_async(self, profile_index, stream_handle):
        if not 0 <= profile_index < len(self._plan["profiles"]):
            raise RuntimeError("Error in set optimization profile async.")
        self._profile = profile_index
        self._shapes = {t["name"]: t["shape"] for t in self._plan["inputs"] if -1 not in t["shape"]}
        return True

    def _set_memory(self, memory, size=None):
        self._memory = memory

    device_memory = property(None, _set_memory)
    set_device_memory = only_if(RELEASE >= (10, 1), _set_memory)

    def _in_profile(self, name, extent):
        low, _, high = self._plan["profiles"][self._profile].get(name, [extent] * 3)
        return len(extent) == len(low) and all(
            np.less_equal(low, extent) & np.less_equal(extent, high)
        )

    def set_input_shape(self, name, shape):
        if not self._in_profile(name, list(shape)):
            return self._refuse(f"the shape of {name} does not satisfy the profile")
        self._shapes[name] = list(shape)
        return True

    def set_tensor_address(self, name, memory):
        require(type(memory) is int, "the address must be an int")
        if name not in self._engine._ports or memory % _ALIGNMENT:
            return self._refuse(f"{name} is no tensor, or its address is not aligned")
        self._addresses[name] = memory
        return True

    def set_output_allocator(self, name, output_allocator):
        trt.require_constructed(output_allocator, trt.IOutputAllocator)
        self._allocators[name] = output_allocator
        return True

    def _unspecified(self):
        known = lambda t: t["name"] in (self._addresses if t["holds_shape"] else self._shapes)  # noqa: E731
        return [port["name"] for port in self._plan["inputs"] if not known(port)]

    def _shape_values(self):
        """Read on the host, as TensorRT does: an address on the device ends the process."""
        values = {}
        for port in self._plan["inputs"]:
            if port["holds_shape"]:
                name, dtype = port["name"], np.dtype(port["dtype"])
                size = math.prod(port["shape"]) * dtype.itemsize
                values[name] = np.frombuffer(ctypes.string_at(self._addresses[name], size), dtype)
                if not self._in_profile(name, values[name]):
                    raise ValueError(f"the values of {name} do not satisfy the profile")
        return values

    def infer_shapes(self):
        if unspecified := self._unspecified():
            return unspecified
        try:
            graph.rehearse(self._plan, self._shapes, self._shape_values())
        except ValueError as error:
            self._refuse(error)
            raise RuntimeError("infer_shapes error code: -1") from None
        return []

    def _depends_on_data(self, name):
        return any(n["output"] == name and n["op"] == "NonZero" for n in self._plan["nodes"])

    def get_tensor_shape(self, name):
        if self._unspecified() or self._depends_on_data(name):
            return self._engine.get_tensor_shape(name)
        return Dims(graph.rehearse(self._plan, self._shapes, self._shape_values())[name].shape)

    def execute_async_v3(self, stream_handle):
        import cupy

        require(type(stream_handle) is int and stream_handle > 2, "the default stream is slow")
        stream = cupy.cuda.ExternalStream(stream_handle)
        try:
            if self._unspecified():
                raise ValueError("not all shapes are specified")
            if self._calls == 0:
                self._start(cupy, stream)
            # Its own pool keeps the intermediate tensors of a captured call from being freed.
            with stream, cupy.cuda.using_allocator(self._pool.malloc):
                self._compute(cupy, stream)
        except (ValueError, cupy.cuda.runtime.CUDARuntimeError) as error:
            return self._refuse(error)
        self._calls += 1
        if profiler := getattr(self, "profiler", None):
            stream.synchronize()
            for node in self._plan["nodes"]:
                profiler.report_layer_time(node["op"], 0.002)
        if self._plan["fault"] == "logged" and self._calls > 3:
            self._refuse("a layer failed")
        return self._plan["fault"] != "returned" or self._calls < 3

    def _start(self, cupy, stream):
        if stream.is_capturing():
            raise ValueError("the first call cannot be captured")
        if self._user_managed:
            needed = self._plan["activations"][self._profile]
            _device_array("the activations", self._memory, [needed], "uint8")
        self._pool, self._weights = cupy.cuda.MemoryPool(), graph.weights_of(cupy, self._plan)

    def _compute(self, cupy, stream):
        values = self._weights | self._shape_values()
        for port in self._plan["inputs"]:
            if (name := port["name"]) not in values:
                address = self._addresses.get(name)
                values[name] = _device_array(name, address, self._shapes[name], port["dtype"])
        if self._plan["fault"] == "waits":
            stream.synchronize()
        values = graph.evaluate(cupy, self._plan, values)
        for port in self._plan["outputs"]:
            name, result = port["name"], values[port["name"]]
            address = self._addresses.get(name, 0)
            if self._depends_on_data(name):
                address = self._reallocate(port, address, result, stream)
            _device_array(name, address, result.shape, port["dtype"])[...] = result

    def _reallocate(self, port, address, result, stream):
        allocator = self._allocators.get(port["name"])
        if allocator is None:
            raise ValueError(f"{port['name']} depends on the data, and has no allocator")
        size = max(1, result.size * np.dtype(port["dtype"]).itemsize)
        arguments = (port["name"], address, size, _ALIGNMENT)
        if OLD:
            address = allocator.reallocate_output(*arguments)
        else:
            address = allocator.reallocate_output_async(*arguments, stream.ptr)
        allocator.notify_shape(port["name"], Dims(result.shape))
        return address
