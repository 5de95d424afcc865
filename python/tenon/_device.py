"""Devices, and what the standard's inspection says of them."""

from __future__ import annotations

import contextlib
import functools
import threading
from typing import Any

from . import _core
from ._dtypes import STANDARD, DType, complex64, complex128, float32, float64, int64, isdtype
from ._errors import DeviceError

DLPACK_CPU, DLPACK_OPENCL = (1, 0), 4  # as DLPack names the one, and the kind of the other

_by_address: dict[int, Device] = {}
_opening = threading.Lock()


class Device:
    """A device by its spec, such as "host", "gpu" or "opencl:1". Without one it is $TENON_DEVICE, or else the best.

    A device is opened once, and stays open.
    """

    spec: str
    name: str
    has_float64: bool
    _address: int

    def __new__(cls, spec: str | None = None) -> Device:
        return as_device(spec)

    def stats(self) -> dict[str, int]:
        """The bytes of memory in use, and the counts of kernels, compiles and plans so far."""
        return _core.device_stats(self._address)

    def __repr__(self) -> str:
        return f"Device({self.spec!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self.spec,)


def _open(spec: str | None) -> Device:
    device = object.__new__(Device)
    device._address, device.spec, device.name, device.has_float64 = _core.open_device(spec)
    for earlier in _by_address.values():
        if earlier.spec == device.spec:
            _core.close_device(device._address)
            return earlier
    _by_address[device._address] = device
    return device


def device_of(x: _core.Array) -> Device:
    """The device that holds the array."""
    return _by_address[x._device_address]


@functools.cache
def as_device(device: Device | str | None) -> Device:
    with _opening:
        return device if isinstance(device, Device) else _open(device)


def default_float(device: Device) -> DType:
    return float64 if device.has_float64 else float32


def default_complex(device: Device) -> DType:
    return complex128 if device.has_float64 else complex64


class Info:
    """The standard's inspection namespace."""

    def capabilities(self) -> dict[str, Any]:
        """The optional features of the standard."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 8}

    def default_device(self) -> Device:
        """Where new arrays go."""
        return Device()

    def devices(self) -> list[Device]:
        """Opens and lists every device, but for any that fails to open."""
        found = [Device("host")]
        for index in range(_core.device_count() - 1):
            with contextlib.suppress(DeviceError):
                found.append(Device(f"opencl:{index}"))
        return found

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        """The types that Python's numbers get on a device."""
        device = as_device(device)
        return {
            "real floating": default_float(device),
            "complex floating": default_complex(device),
            "integral": int64,
            "indexing": int64,
        }

    def dtypes(self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None) -> dict[str, DType]:
        """The standard's types that a device has, by name."""
        lacking = () if as_device(device).has_float64 else (float64, complex128)
        return {t.name: t for t in STANDARD if t not in lacking and (kind is None or isdtype(t, kind))}
