"""The runtime, the engine and its inspector."""

import json

import numpy as np

from . import graph, plan, version
from . import vocabulary as trt
from .context import Context
from .vocabulary import NEW, OLD, RELEASE, Dims, complain, only_if, require

__all__ = ["Runtime"]

_TYPES = {"float32": "FLOAT", "float16": "HALF"}
_WORDS = {"float32": "FP32", "float16": "FP16"} if OLD else {"float32": "Float", "float16": "Half"}


class Runtime:
    __slots__ = ("_logger", "engine_host_code_allowed")

    def __init__(self, logger):
        trt.require_constructed(logger, trt.ILogger)
        self._logger, self.engine_host_code_allowed = logger, False

    def get_plugin_registry(self):
        return trt.registry

    def _objection(self, data):
        if not data.startswith(plan.MAGIC):
            return "Serialization assertion magicTagRead == kMAGIC_TAG failed."
        try:
            model = plan.decode(data)
        except ValueError:
            return "Serialization assertion plan->header.size == blobSize failed."
        if model["version"] != version:
            return f"Version tag does not match. Serialized Engine Version: {model['version']}"
        if model["gpu"] == "incompatible":
            return "The engine plan file is generated on an incompatible device"
        if model["gpu"] == "similar":
            message = "Using an engine plan file across different models of devices"
            self._logger.log(trt.ILogger.Severity.WARNING, message)
        if model["host_code"] and not self.engine_host_code_allowed:
            return "Cannot deserialize engine since getEngineHostCodeAllowed() is false."
        for node in model["nodes"]:
            if node["op"] in graph.PLUGINS and not trt.registry._has(node["op"]):
                return f"Cannot find plugin: {node['op']}, version: 1"
        return None

    def deserialize_cuda_engine(self, serialized_engine):
        data = bytes(memoryview(serialized_engine))
        if objection := self._objection(data):
            complain(self._logger, objection)
            return complain(self._logger, "Error Code 1: Serialization (deserialization failed.)")
        return Engine(plan.decode(data), self._logger)


class Engine:
    def __init__(self, model, logger):
        self._plan, self._logger = model, logger
        self._ports = {port["name"]: port for port in model["inputs"] + model["outputs"]}

    num_io_tensors = property(lambda self: len(self._ports))
    num_optimization_profiles = property(lambda self: len(self._plan["profiles"]))
    has_implicit_batch_dimension = only_if(not NEW, False)

    def get_tensor_name(self, index):
        return list(self._ports)[index]

    def get_tensor_mode(self, name):
        return trt.TensorIOMode["INPUT" if self._ports[name] in self._plan["inputs"] else "OUTPUT"]

    def get_tensor_dtype(self, name):
        dtype = self._ports[name]["dtype"]
        return trt.DataType[_TYPES.get(dtype, dtype.upper())]

    def get_tensor_shape(self, name):
        return Dims(self._ports[name]["shape"])

    def is_shape_inference_io(self, name):
        return self._ports[name].get("holds_shape", False)

    def get_tensor_location(self, name):
        return trt.TensorLocation["HOST" if self.is_shape_inference_io(name) else "DEVICE"]

    def get_tensor_format(self, name, profile_index=0):
        return trt.TensorFormat[self._plan["layout"]]

    def get_tensor_format_desc(self, name, profile_index=0):
        return f"k{self._plan['layout']} format"

    def get_tensor_profile_shape(self, name, profile_index):
        if self.is_shape_inference_io(name):
            return [self.get_tensor_shape(name)] * 3
        return [Dims(shape) for shape in self._plan["profiles"][profile_index][name]]

    def _profile_values(self, profile, name, /):
        require(type(profile) is int and self.is_shape_inference_io(name), "not a shape input")
        return self._plan["profiles"][profile][name]

    def _binding_index(self, name):
        """Each profile has bindings of its own, and a bare name is that of profile 0."""
        name, _, profile = name.removesuffix("]").partition(" [profile ")
        if name not in self._ports:
            return -1
        return int(profile or 0) * len(self._ports) + list(self._ports).index(name)

    def _old_profile_values(self, profile_index, binding):
        """With the real binding's faults: exchanged indices, and one value for each axis."""
        names = list(self._ports)
        index = self._binding_index(binding) if isinstance(binding, str) else binding
        asked = names[index % len(names)]
        if index < 0 or not self.is_shape_inference_io(asked):
            raise RuntimeError("Binding index does not correspond to an input shape tensor.")
        read = names[profile_index % len(names)]
        if index >= self.num_optimization_profiles or not self.is_shape_inference_io(read):
            return []
        axes = len(self._ports[asked]["shape"])
        return [values[:axes] for values in self._plan["profiles"][index][read]]

    get_binding_index = only_if(OLD, _binding_index)
    get_profile_shape_input = only_if(OLD, _old_profile_values)
    get_tensor_profile_values = only_if(not OLD, _profile_values)

    def _memory_for(self, profile_index):
        return self._plan["activations"][profile_index]

    _memory = property(lambda self: max(self._plan["activations"]))
    device_memory_size = only_if(not NEW, _memory)
    device_memory_size_v2 = only_if(RELEASE >= (10, 1), _memory)
    get_device_memory_size_for_profile = only_if(not OLD and not NEW, _memory_for)
    get_device_memory_size_for_profile_v2 = only_if(RELEASE >= (10, 1), _memory_for)

    def _stat(self, stat):
        total = sum(weight.nbytes for weight in graph.weights_of(np, self._plan).values())
        return total if stat == trt.EngineStat.TOTAL_WEIGHTS_SIZE else -1

    get_engine_stat = only_if(RELEASE >= (10, 13), _stat)

    def create_execution_context(self, *strategy):
        strategies = trt.ExecutionContextAllocationStrategy
        require(not strategy or (not OLD and isinstance(*strategy, strategies)), "bad arguments")
        return Context(self, user_managed=strategy == (strategies.USER_MANAGED,))

    def create_engine_inspector(self):
        return Inspector(self._plan)


class Inspector:
    __slots__ = ("_plan", "execution_context")

    def __init__(self, model):
        self._plan = model

    def _tensor(self, name):
        dtype = self._plan["dtypes"][name]
        words = _WORDS.get(dtype, dtype.capitalize())
        described = f"Row major linear {words} format" if OLD else words
        return {"Name": name, "Dimensions": [-1, -1], "Format/Datatype": described}

    def _layer(self, node):
        if not self._plan["detailed"]:
            return node["op"]
        multiplies = node["op"] == "MatMul"
        tf32 = (
            multiplies and self._plan["tf32"] and self._plan["dtypes"][node["output"]] == "float32"
        )
        return {
            "Name": node["op"],
            "Metadata": f"[ONNX Layer: {node['output']}]",
            "LayerType": "gemm" if multiplies else "kgen",
            "Inputs": [self._tensor(name) for name in node["inputs"]],
            "Outputs": [self._tensor(node["output"])],
            "TacticName": "stand_in_f32f32_tf32f32" if tf32 else "stand_in_f32f32_f32f32",
        }

    def get_engine_information(self, format):
        require(format == trt.LayerInformationFormat.JSON, "only JSON is imitated")
        ports = [port["name"] for port in self._plan["inputs"] + self._plan["outputs"]]
        return json.dumps(
            {"Layers": list(map(self._layer, self._plan["nodes"])), "Bindings": ports}
        )
