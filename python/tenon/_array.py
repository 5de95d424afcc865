"""The methods of Array that need no speed: conversions, printing, pickling and DLPack."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._core import Array
from ._creation import asarray
from ._device import DLPACK_CPU, DLPACK_OPENCL, Device, as_device, device_of

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")

Method = TypeVar("Method", bound=Callable[..., Any])


def method(function: Method) -> Method:
    setattr(Array, function.__name__, function)
    return function


@method
def __array__(self: Array, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    if copy is False:
        if self.device.spec != "host" or (dtype is not None and dtype != self.dtype):
            raise ValueError("another type, or an array that is not on host, needs a copy")
        return np.from_dlpack(self, copy=False)
    values = np.empty(self.shape, self.dtype)
    _core.download(self, values)
    return values if dtype is None else values.astype(dtype, copy=False)


@method
def __dlpack__(
    self: Array,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Lends the memory for reading. A consumer from before DLPack 1.0 cannot be told that, so it gets a copy."""
    if stream is not None:
        raise ValueError("Tenon has no streams")
    is_versioned = max_version is not None and max_version[0] >= 1
    if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
        return _core.export_capsule(self, is_versioned, not is_versioned if copy is None else copy)
    if tuple(dl_device) != DLPACK_CPU or copy is False:
        raise BufferError("an array is exported on its own device, or as a copy on the CPU")
    return _core.export_capsule(self.to_device("host"), is_versioned, True)


@method
def __dlpack_device__(self: Array) -> tuple[int, int]:
    kind, _, index = self.device.spec.partition(":")
    return DLPACK_CPU if kind == "host" else (DLPACK_OPENCL, int(index))


@method
def __array_namespace__(self: Array, /, *, api_version: str | None = None) -> ModuleType:
    if api_version is not None and api_version not in VERSIONS:
        raise ValueError(f"Tenon has the versions {', '.join(VERSIONS)} of the standard, not {api_version}")
    return sys.modules["tenon"]


@method
def to_device(self: Array, device: Device | str, /, *, stream: Any = None) -> Array:
    """The array on a device."""
    if stream is not None:
        raise ValueError("Tenon has no streams")
    address = as_device(device)._address
    return self if address == self._device_address else _core.move(self, address)


@method
def item(self: Array) -> Any:
    """The one element, as a Python number."""
    if self.size != 1:
        raise ValueError(f"an array of shape {self.shape} is not one number")
    return self.__array__().item()


@method
def tolist(self: Array) -> Any:
    """The elements as nested lists."""
    return self.__array__().tolist()


@method
def __bool__(self: Array) -> bool:
    return bool(self.item())


@method
def __int__(self: Array) -> int:
    return int(self.item())


@method
def __float__(self: Array) -> float:
    return float(self.item())


@method
def __complex__(self: Array) -> complex:
    return complex(self.item())


@method
def __index__(self: Array) -> int:
    if self.ndim or self.dtype.kind not in "iu":
        raise TypeError("only an integer array without axes is an index")
    return int(self)


@method
def __len__(self: Array) -> int:
    if not self.ndim:
        raise TypeError("an array without axes has no length")
    return self.shape[0]


@method
def __iter__(self: Array) -> Iterator[Array]:
    return (self[row] for row in range(len(self)))


@method
def __str__(self: Array) -> str:
    return str(self.__array__())


@method
def __repr__(self: Array) -> str:
    return "A" + repr(self.__array__())[1:]


@method
def __format__(self: Array, spec: str) -> str:
    return format(self.__array__(), spec)


@method
def __reduce__(self: Array) -> tuple[Any, ...]:
    """A pickle names no device, so that it loads on any machine."""
    return asarray, (self.__array__(),)


@method
def __copy__(self: Array) -> Array:
    return self.copy()


@method
def __deepcopy__(self: Array, memo: Any) -> Array:
    return self.copy()


Array.device = property(device_of)  # type: ignore[method-assign,assignment,misc]
asarray.__module__ = Device.__module__ = "tenon"  # where pickles look for them
