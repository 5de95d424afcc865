"""The methods of Array that need no speed: conversions, printing, pickling and DLPack."""

import math
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._core import Array
from ._creation import asarray
from ._device import Device, as_device, device_of
from ._table import call

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")
_CPU, _OPENCL = 1, 4  # DLPack's kinds of device

Method = TypeVar("Method", bound=Callable[..., Any])


def _method(function: Method) -> Method:
    setattr(Array, function.__name__, function)
    return function


class _Loan:
    """Shows NumPy the memory of an array on `host`, which it then holds for reading only."""

    def __init__(self, x: Array) -> None:
        self.x = x

    def __dlpack__(self, **_: Any) -> Any:
        return _core.lend(self.x)


@_method
def __array__(self: Array, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    if copy is False:
        if self.device.spec != "host" or (dtype is not None and dtype != self.dtype):
            raise ValueError("another type, or an array that is not on host, needs a copy")
        return np.from_dlpack(_Loan(self))  # type: ignore[arg-type]
    values = np.empty(self.size, self.dtype)
    _core.download(self, values.view(np.uint8))
    return np.asarray(values.reshape(self.shape), dtype)


@_method
def __dlpack__(
    self: Array,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Lends the memory on `host` to a consumer that knows of DLPack 1.0's read-only flag. Others get a copy."""
    if stream is not None:
        raise ValueError("Tenon has no streams")
    if (dl_device or self.__dlpack_device__()) != (_CPU, 0):
        raise BufferError("Tenon exports only to the CPU; ask for that device")
    can_lend = self.device.spec == "host" and max_version is not None and max_version >= (1, 0)
    if copy is False and not can_lend:
        raise BufferError("only an array on host is exported without a copy, and only through DLPack 1.0 or later")
    return self.__array__(copy=bool(copy) or not can_lend).__dlpack__(max_version=max_version)


@_method
def __dlpack_device__(self: Array) -> tuple[int, int]:
    kind, _, index = self.device.spec.partition(":")
    return (_CPU, 0) if kind == "host" else (_OPENCL, int(index))


@_method
def __array_namespace__(self: Array, /, *, api_version: str | None = None) -> ModuleType:
    if api_version is not None and api_version not in VERSIONS:
        raise ValueError(f"Tenon has the versions {', '.join(VERSIONS)} of the standard, not {api_version}")
    return sys.modules["tenon"]


@_method
def to_device(self: Array, device: Device | str, /, *, stream: Any = None) -> Array:
    """The array on a device."""
    if stream is not None:
        raise ValueError("Tenon has no streams")
    address = as_device(device)._address
    return self if address == self._device_address else _core.move(self, address)


@_method
def item(self: Array) -> Any:
    """The one element, as a Python number."""
    if self.size != 1:
        raise ValueError(f"an array of shape {self.shape} is not one number")
    return self.__array__().item()


@_method
def tolist(self: Array) -> Any:
    """The elements as nested lists."""
    return self.__array__().tolist()


@_method
def __bool__(self: Array) -> bool:
    return bool(self.item())


@_method
def __int__(self: Array) -> int:
    return int(self.item())


@_method
def __float__(self: Array) -> float:
    return float(self.item())


@_method
def __complex__(self: Array) -> complex:
    return complex(self.item())


@_method
def __index__(self: Array) -> int:
    if self.ndim or self.dtype.kind not in "iu":
        raise TypeError("only an integer array without axes is an index")
    return int(self)


@_method
def __len__(self: Array) -> int:
    if not self.ndim:
        raise TypeError("an array without axes has no length")
    return self.shape[0]


@_method
def __iter__(self: Array) -> Iterator[Array]:
    return (self[row] for row in range(len(self)))


@_method
def __str__(self: Array) -> str:
    return str(self.__array__())


@_method
def __repr__(self: Array) -> str:
    return "A" + repr(self.__array__())[1:]


@_method
def __format__(self: Array, spec: str) -> str:
    return format(self.__array__(), spec)


@_method
def __reduce__(self: Array) -> tuple[Any, ...]:
    """A pickle names no device, so that it loads on any machine."""
    return asarray, (self.__array__(),)


@_method
def __copy__(self: Array) -> Array:
    return self[...]


@_method
def __deepcopy__(self: Array, memo: Any) -> Array:
    return self[...]


for _name, _value in {
    "device": property(device_of),
    "T": property(lambda x: call("transpose", x), doc="The array with its axes in reverse order."),
    "mT": property(lambda x: call("matrix_transpose", x), doc="The array with its last two axes swapped."),
    "__array_priority__": math.inf,  # so that NumPy's operators leave the work to Tenon's
}.items():
    setattr(Array, _name, _value)
