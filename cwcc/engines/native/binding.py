"""The C interface of src/library.cpp, in ctypes."""

import ctypes
from ctypes import POINTER, c_float, c_int32, c_int64, c_uint32, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

# The members of `struct Update`, in order.
_COEFFICIENTS = "penalty keep step_size beta1 beta2 1-beta1 1-beta2 correction eps cautious clip"
UPDATE = np.dtype([*((name, np.float32) for name in _COEFFICIENTS.split()), ("noise_keys", np.uint32, 2)])
KERNELS = {"freeze": 1, "weight_noise": 2, "norm_cap": 3}  # `enum Kernel`, by the kind of intervention
ARRAYS = ("value", "gradient", "moment1", "moment2")


class Action(ctypes.Structure):
    _fields_ = (("kernel", c_int32), ("level", c_float), ("name_key", c_uint32), ("entries", c_void_p))


class ExamplesView(ctypes.Structure):
    _fields_ = (("tokens", c_void_p), ("offsets", c_void_p), ("prompts", c_void_p))


class ParameterView(ctypes.Structure):
    _fields_ = (("arrays", c_void_p * len(ARRAYS)), ("rows", c_int64), ("stride", c_int64))


@cache
def load(path: Path) -> ctypes.CDLL:
    """Load the library at `path`, and declare the types of its functions."""
    library = ctypes.CDLL(str(path))
    ints, doubles = (np.ctypeslib.ndpointer(kind, flags="C_CONTIGUOUS") for kind in (np.int32, np.float64))
    network, examples = c_void_p, POINTER(ExamplesView)
    signatures: dict[str, tuple[type | None, list[type]]] = {
        "cwcc_lanes": (c_int32, []),
        "cwcc_create": (network, [ints]),  # `struct Settings` is int32 alone
        "cwcc_destroy": (None, [network]),
        "cwcc_bind": (None, [network, c_int32, c_int32, POINTER(ParameterView)]),
        "cwcc_intervene": (None, [network, c_int32, POINTER(Action)]),
        "cwcc_refresh": (None, [network]),
        "cwcc_train": (None, [network, examples, ints, c_int32, c_int32, c_void_p, doubles]),
        "cwcc_score": (None, [network, examples, ints, c_int32, doubles, ints]),
    }
    for name, (result, arguments) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
