"""The enumerations, the logger and the plugin registry."""

import ctypes
import enum
import os

from . import version

RELEASE = tuple(int(part) for part in version.split(".")[:2])
OLD, NEW = RELEASE < (10, 0), RELEASE >= (11, 0)


class Enum(enum.Enum):
    """Like pybind11's: it converts to an integer, but is not equal to one."""

    def __int__(self):
        return self.value


def _enum(name, words):
    return Enum(name, words, start=0)


DataType = _enum(
    "DataType", "FLOAT HALF INT8 INT32 BOOL UINT8 FP8" + ("" if OLD else " BF16 INT64")
)
BuilderFlag = _enum("BuilderFlag", "TF32 VERSION_COMPATIBLE" + ("" if NEW else " FP16 INT8"))
NetworkDefinitionCreationFlag = _enum(
    "NetworkDefinitionCreationFlag",
    ("" if NEW else "EXPLICIT_BATCH ") + ("" if OLD else "STRONGLY_TYPED"),
)
ExecutionContextAllocationStrategy = _enum("Strategy", "STATIC ON_PROFILE_CHANGE USER_MANAGED")
EngineStat = _enum("EngineStat", "TOTAL_WEIGHTS_SIZE STRIPPED_WEIGHTS_SIZE")
LayerInformationFormat = _enum("LayerInformationFormat", "ONELINE JSON")
LayerType = _enum("LayerType", "ELEMENTWISE QUANTIZE DEQUANTIZE")
MemoryPoolType = _enum("MemoryPoolType", "WORKSPACE")
ProfilingVerbosity = _enum("ProfilingVerbosity", "LAYER_NAMES_ONLY NONE DETAILED")
TensorFormat = _enum("TensorFormat", "LINEAR CHW2")
TensorIOMode = _enum("TensorIOMode", "NONE INPUT OUTPUT")
TensorLocation = _enum("TensorLocation", "DEVICE HOST")


def require(condition, message):
    """For what the bindings raise, and for what the real library would crash on."""
    if not condition:
        raise TypeError(message)


def only_if(condition, member):
    """A member of a class that other releases lack."""

    def missing(self):
        raise AttributeError(f"TensorRT {version} has no such attribute")

    return member if condition else property(missing)


class Dims:
    """A sequence that is neither a list nor a tuple, and that JSON cannot write."""

    def __init__(self, sizes):
        self._sizes = [int(size) for size in sizes]

    def __len__(self):
        return len(self._sizes)

    def __getitem__(self, index):
        return self._sizes[index]


class ILogger:
    Severity = _enum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE")

    def __init__(self):
        self._constructed = True


class IOutputAllocator:
    def __init__(self):
        self._constructed = True


class IProfiler:
    def __init__(self):
        self._constructed = True


def require_constructed(value, base):
    require(isinstance(value, base) and hasattr(value, "_constructed"), f"not an {base.__name__}")


def complain(logger, message, result=None):
    logger.log(ILogger.Severity.ERROR, message)
    return result


class Registry:
    """Knows two plugins that negate: a standard one, and one that a library brings."""

    def __init__(self):
        self._names = set()

    def load_library(self, plugin_path):
        ctypes.CDLL(plugin_path).getCreators()
        self._names.add("LibraryNegate")
        return object()

    def _has(self, name):
        # A library that registers itself as it is loaded does so through the environment.
        getenv = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.CDLL(None)))
        return name in self._names or getenv(b"REGISTERED_PLUGIN") == os.fsencode(name)


registry = Registry()


def init_libnvinfer_plugins(logger, namespace):
    require_constructed(logger, ILogger)
    registry._names.add("StandardNegate")
    return True


__all__ = [
    "BuilderFlag",
    "DataType",
    "ILogger",
    "IOutputAllocator",
    "IProfiler",
    "LayerInformationFormat",
    "LayerType",
    "MemoryPoolType",
    "NetworkDefinitionCreationFlag",
    "ProfilingVerbosity",
    "TensorFormat",
    "TensorIOMode",
    "TensorLocation",
    "init_libnvinfer_plugins",
]
if not OLD:
    __all__ += ["ExecutionContextAllocationStrategy"]
if RELEASE >= (10, 13):
    __all__ += ["EngineStat"]
