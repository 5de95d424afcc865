"""The array API standard on any OpenCL device or the CPU. Operations wait until a value is needed, and then fuse."""

# ruff: noqa: F401, F403
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi
from typing import Any as _Any

from . import _array, _core, _creation, _device, _dtypes, _errors, _numpy, _table
from . import fft as fft
from . import linalg as linalg
from . import nn as nn
from . import onnx as onnx
from . import random as random
from . import sparse as sparse
from ._core import Array as Array
from ._creation import *
from ._device import Device as Device
from ._dtypes import complex64 as complex64
from ._dtypes import complex128 as complex128
from ._dtypes import finfo as finfo
from ._dtypes import float16 as float16
from ._dtypes import float32 as float32
from ._dtypes import float64 as float64
from ._dtypes import iinfo as iinfo
from ._dtypes import int8 as int8
from ._dtypes import int16 as int16
from ._dtypes import int32 as int32
from ._dtypes import int64 as int64
from ._dtypes import isdtype as isdtype
from ._dtypes import uint8 as uint8
from ._dtypes import uint16 as uint16
from ._dtypes import uint32 as uint32
from ._dtypes import uint64 as uint64
from ._elementwise import *
from ._errors import ConvergenceError as ConvergenceError
from ._errors import DeviceError as DeviceError
from ._files import load as load
from ._files import save as save
from ._gradient import grad as grad
from ._gradient import value_and_grad as value_and_grad
from ._kernel import Kernel as Kernel
from ._manipulation import *
from ._statistics import *
from ._views import *
from .linalg import tensordot as tensordot
from .linalg import vecdot as vecdot

__version__ = _core.version
__array_api_version__ = _array.VERSIONS[-1]
__array_namespace_info__ = _device.Info

bool = bool_ = _dtypes.bool_
newaxis = None

_core.configure(
    _dtypes.ALL,
    _dtypes.bfloat16,
    _errors.BY_STATUS,
    _creation.operand,
    _creation.argument,
    lambda spec: _device.as_device(spec)._address,
)


def compute(*arrays: Array) -> None:
    """Computes the arrays together, and waits for their devices. Only timing needs it."""
    _core.compute(*(x if x.base is None else x.base for x in arrays))


# The rest of the C library's operations, such as erf, einsum, pad and median.
_TOPICS = ("element-wise", "indexing", "products", "reductions", "shape", "statistics")
_from_table, __dir__ = _table.complete(globals(), *_TOPICS)


def __getattr__(name: str) -> _Any:
    return _dtypes.bfloat16() if name == "bfloat16" else _from_table(name)
