"""Describes an engine's inputs and outputs as the C++ `Signature`."""

from typing import Any

from .bridge import Document, InputError
from .tensorrt_library import BEFORE_10, trt

_DTYPE_NAMES = {
    "FLOAT": "fp32",
    "HALF": "fp16",
    "BF16": "bf16",
    "FP8": "fp8e4m3",
    "FP4": "fp4e2m1",
    "INT64": "int64",
    "INT32": "int32",
    "INT8": "int8",
    "INT4": "int4",
    "UINT8": "uint8",
    "BOOL": "bool",
}


def _tells_values(engine: Any, name: str) -> bool:
    """Tells whether the range of a shape tensor's values can be read.

    The Python binding of 8.6 and 9 exchanges the profile's index with the binding's, and returns as
    many values as the tensor has axes. So it is right only where both are 0 and there is one value.
    """
    return not BEFORE_10 or (
        engine.num_optimization_profiles == 1
        and list(engine.get_tensor_shape(name)) == [1]
        and engine.get_binding_index(name) == 0
    )


def _range(engine: Any, name: str, profile: int, of_values: bool) -> Document:
    if not of_values:
        bounds = engine.get_tensor_profile_shape(name, profile)
    elif BEFORE_10:
        bounds = engine.get_profile_shape_input(profile, name)
    else:
        # The binding takes the profile first, although it calls that argument `name`.
        bounds = engine.get_tensor_profile_values(profile, name)
    if len(bounds) != 3:
        raise InputError(f"profile {profile} of the engine gives no range for input '{name}'")
    return dict(zip(("min", "optimum", "max"), map(list, bounds), strict=True))


def _layout(engine: Any, name: str, profile: int) -> str:
    linear = engine.get_tensor_format(name, profile) == trt.TensorFormat.LINEAR
    return "" if linear else engine.get_tensor_format_desc(name, profile) or "not linear"


def _port(engine: Any, name: str, is_input: bool) -> Document:
    dtype = engine.get_tensor_dtype(name).name
    if dtype not in _DTYPE_NAMES:
        raise InputError(f"tensor '{name}' has the type {dtype}, which cannot be measured")
    shape = list(engine.get_tensor_shape(name))
    holds_shape = is_input and engine.is_shape_inference_io(name)
    profiles = range(engine.num_optimization_profiles)
    ranged = _tells_values(engine, name) if holds_shape else is_input and -1 in shape
    return {
        "name": name,
        "dtype": _DTYPE_NAMES[dtype],
        "shape": shape,
        "on_host": engine.get_tensor_location(name) == trt.TensorLocation.HOST,
        "holds_shape": holds_shape,
        "ranges": [_range(engine, name, p, holds_shape) for p in profiles] if ranged else [],
        "layouts": [_layout(engine, name, profile) for profile in profiles],
    }


def describe(engine: Any) -> Document:
    if BEFORE_10 and engine.has_implicit_batch_dimension:
        raise InputError("the engine has an implicit batch axis; build it with an explicit one")
    signature: Document = {
        "inputs": [],
        "outputs": [],
        "profiles": engine.num_optimization_profiles,
    }
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        is_input = engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
        signature["inputs" if is_input else "outputs"].append(_port(engine, name, is_input))
    return signature
