"""Builds a TensorRT engine from an ONNX file."""

import ctypes
import re
from typing import Any

from .bridge import Document, InputError
from .tensorrt_library import BEFORE_10, NAME, load_plugins, log, trt

Shapes = dict[str, list[int]]

_UNITS = {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_INTEGERS = {"int32": ctypes.c_int32, "int64": ctypes.c_int64}


def _parse_workspace(text: str) -> int:
    # A unit is required: a bare number is bytes to our other flags and MiB to trtexec.
    found = re.fullmatch(r"(\d{1,12}(?:\.\d*)?) *([a-z]+)", text.lower())
    if found is None or found[2] not in _UNITS:
        raise InputError(f"build.workspace: '{text}' is not a size such as 512MiB or 4GiB")
    return min(int(float(found[1]) * _UNITS[found[2]]), 2**62)


def _fits(declared: list[int], shape: list[int]) -> bool:
    return len(declared) == len(shape) and all(
        size in (-1, given) for size, given in zip(declared, shape, strict=True)
    )


def _distinct_cases(inputs: list[Any], task: Document) -> list[Shapes]:
    """Returns the cases that the model can take. The others fail when they are measured."""
    declared = {tensor.name: list(tensor.shape) for tensor in inputs}
    cases: list[Shapes] = []
    for infos in task["shapes"]:
        case = {info["name"]: info["shape"] for info in infos if info["name"] in declared}
        if missing := declared.keys() - case.keys():
            raise InputError(f"input '{min(missing)}' has no shape to build for; give --shape")
        if case not in cases and all(_fits(declared[name], case[name]) for name in declared):
            cases.append(case)
    if not cases:
        raise InputError(f"no case has shapes that the model can take: {declared}")
    return cases


def _shape_values(name: str, task: Document) -> list[int]:
    for tensor in task.get("inputs", ()):
        if tensor["info"]["name"] == name and tensor["info"]["dtype"] in _INTEGERS:
            integer, (address, size) = _INTEGERS[tensor["info"]["dtype"]], tensor["data"]
            return list((integer * (size // ctypes.sizeof(integer))).from_address(address))
    raise InputError(f"input '{name}' holds a shape, so building needs its values; give --input")


class Adapter:
    def __init__(self, spec: Document) -> None:
        self._target: str = spec["target"]
        self._settings: dict[str, str] = spec["settings"]
        workspace = self._settings.get("build.workspace")
        self._workspace = None if workspace is None else _parse_workspace(workspace)

    def use_gpu(self, ordinal: int, stream: int) -> None:
        """TensorRT takes its device from the CUDA context that the worker has made current."""

    def load(self) -> Document:
        return {}

    def convert(self, task: Document) -> str:
        try:
            builder = trt.Builder(log)
        except TypeError as error:  # The binding reports a null builder in this way.
            raise InputError(f"{NAME} cannot build on this GPU: {log.reason()}") from error
        load_plugins(self._settings, builder.get_plugin_registry())
        flags = trt.NetworkDefinitionCreationFlag
        # Strong typing makes the file decide the precision, as it always does from TensorRT 11.
        flag = getattr(flags, "EXPLICIT_BATCH" if BEFORE_10 else "STRONGLY_TYPED", None)
        network = builder.create_network(0 if flag is None else 1 << int(flag))
        parser = trt.OnnxParser(network, log)  # It owns the weights until the build is over.
        log.errors.clear()
        if not parser.parse_from_file(self._target):
            raise InputError(f"{NAME} cannot read the ONNX model: {self._parser_reason(parser)}")

        config = self._configure(builder, network)
        profiles = self._profiles(builder, network, task)
        for profile in profiles:
            if config.add_optimization_profile(profile) < 0:
                raise InputError(f"{NAME} refused the shapes: {log.reason()}")
        log.errors.clear()
        engine = builder.build_serialized_network(network, config)
        if engine is None:
            raise InputError(f"{NAME} cannot build the engine: {log.reason()}")
        with open(task["output"], "wb") as file:
            file.write(engine)
        return NAME

    @staticmethod
    def _parser_reason(parser: Any) -> str:
        if parser.num_errors == 0:
            return log.reason()
        reason = " ".join(str(parser.get_error(0)).split())[:600]
        advice = (
            " Name the plugin's library with plugins=PATH" if "plugin" in reason.lower() else ""
        )
        return reason + advice

    def _configure(self, builder: Any, network: Any) -> Any:
        config = builder.create_builder_config()
        config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
        if self._workspace is not None:
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, self._workspace)
        if "build.optimization_level" in self._settings:
            config.builder_optimization_level = int(self._settings["build.optimization_level"])
        if self._settings.get("dtype") == "fp32":
            config.clear_flag(trt.BuilderFlag.TF32)
        if BEFORE_10:
            # Without strong typing, each type that the file uses must also be allowed.
            if self._settings.get("dtype") == "fp16":
                config.set_flag(trt.BuilderFlag.FP16)
            for layer in map(network.get_layer, range(network.num_layers)):
                if layer.type in (trt.LayerType.QUANTIZE, trt.LayerType.DEQUANTIZE):
                    config.set_flag(trt.BuilderFlag.INT8)
                outputs = map(layer.get_output, range(layer.num_outputs))
                if any(t is not None and t.dtype == trt.DataType.HALF for t in outputs):
                    config.set_flag(trt.BuilderFlag.FP16)
        return config

    def _profiles(self, builder: Any, network: Any, task: Document) -> list[Any]:
        """Makes one for each case, since TensorRT tunes a profile for a single shape."""
        inputs = map(network.get_input, range(network.num_inputs))
        varying = [t for t in inputs if t.is_shape_tensor or -1 in list(t.shape)]
        if not varying:
            return []
        cases = _distinct_cases(varying, task)
        together = self._settings.get("build.profiles") == "one"
        profiles = []
        for group in [cases] if together else [[case] for case in cases]:
            profile = builder.create_optimization_profile()
            for tensor in varying:
                if tensor.is_shape_tensor:
                    values = _shape_values(tensor.name, task)
                    profile.set_shape_input(tensor.name, values, values, values)
                    continue
                axes = list(zip(*(case[tensor.name] for case in group), strict=True))
                optimum = group[-1][tensor.name]
                profile.set_shape(tensor.name, list(map(min, axes)), optimum, list(map(max, axes)))
            profiles.append(profile)
        return profiles
