"""The standard's functions that make arrays and convert their types."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from ._core import Array
from ._device import Device, as_device, default_complex, default_float
from ._dtypes import INTEGRAL, DType, as_dtype, bool_, complex128, dtype_of, float64, int64
from ._table import call, call_many, upload

__all__ = [
    "arange",
    "asarray",
    "astype",
    "can_cast",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "result_type",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

Shape: TypeAlias = int | Sequence[int]
Place: TypeAlias = Device | str | None


def asarray(obj: Any, /, *, dtype: DType | None = None, device: Place = None, copy: bool | None = None) -> Array:
    """An array from another, from a number, from nested sequences or from a buffer. Foreign memory is copied."""
    if isinstance(obj, Array):
        result = astype(obj, obj.dtype if dtype is None else dtype, copy=bool(copy), device=device)
        if copy is False and result is not obj:
            raise ValueError("asarray: another type or device needs a copy")
        return result
    if copy is False:
        raise ValueError("asarray: only an array of Tenon's needs no copy")
    if device is None and isinstance(obj, list | tuple) and obj and isinstance(obj[0], Array):
        device = obj[0].device
    place = as_device(device)
    values = np.asarray(obj, dtype)
    if dtype is None and not hasattr(obj, "dtype") and values.dtype in (float64, complex128):
        values = values.astype(default_float(place) if values.dtype == float64 else default_complex(place), copy=False)
    return upload(values, place)


def operand(value: Any, other: Any) -> Array:
    """`value` as an array that can meet `other`. A Python number takes the type that their result would have."""
    if not isinstance(other, Array) or isinstance(value, Array):
        return asarray(value)
    if isinstance(value, int | float | complex) and not isinstance(value, bool):
        return full((), value, dtype=result_type(other, value), device=other.device)
    return asarray(value, device=other.device)


def floats(x: Array) -> Array:
    """Integers in the default float type, as NumPy's programs expect where C would take f32."""
    x = asarray(x)
    return astype(x, default_float(x.device)) if x.dtype in INTEGRAL else x


def from_dlpack(x: Any, /, *, device: Place = None, copy: bool | None = None) -> Array:
    """A copy of any array that can put its elements in the CPU's memory through DLPack."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("from_dlpack: Tenon computes later, so it copies memory that its owner could change")
    return asarray(
        np.from_dlpack(x) if x.__dlpack_device__()[0] == 1 else np.from_dlpack(x, device="cpu"), device=device
    )


def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: Place = None) -> Array:
    """`x` in another type. Floats become integers by truncation, and saturate."""
    result = x if x.dtype == dtype else call("astype", x, as_dtype(dtype))
    if device is not None:
        result = result.to_device(device)
    return x[...] if copy and result is x else result


@functools.cache
def _promote(first: DType, second: DType) -> DType:
    """Asks the library, so that the answer is always that of its operations."""
    return call("concat", [empty(0, dtype=dtype, device="host") for dtype in (first, second)]).dtype


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The type of an operation on these arrays, types and Python numbers."""
    numbers = [x for x in arrays_and_dtypes if type(x) in (bool, int, float, complex)]
    typed = [x for x in arrays_and_dtypes if type(x) not in (bool, int, float, complex)]
    if not typed:
        raise ValueError("result_type needs an array or a type")
    dtype = functools.reduce(_promote, map(dtype_of, typed))
    devices = [x.device for x in typed if isinstance(x, Array)]
    for number in numbers:
        if isinstance(number, float | complex) and dtype in INTEGRAL:
            dtype = default_float(devices[0] if devices else Device())
        if isinstance(number, complex):
            dtype = _promote(dtype, np.dtype("complex64"))
        elif dtype == bool_ and not isinstance(number, bool):
            dtype = int64
    return dtype


def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """Whether `to` is of the same kind as `from_`, and holds all its values."""
    source, target = dtype_of(from_), as_dtype(to)
    return (
        (source == bool_) == (target == bool_)
        and (source in INTEGRAL) == (target in INTEGRAL)
        and _promote(source, target) == target
    )


def _or_float(dtype: DType | None, device: Place) -> DType:
    return default_float(as_device(device)) if dtype is None else as_dtype(dtype)


def zeros(shape: Shape, *, dtype: DType | None = None, device: Place = None) -> Array:
    """An array of zeros."""
    return call("zeros", shape, _or_float(dtype, device), device=device)


def ones(shape: Shape, *, dtype: DType | None = None, device: Place = None) -> Array:
    """An array of ones."""
    return call("ones", shape, _or_float(dtype, device), device=device)


def empty(shape: Shape, *, dtype: DType | None = None, device: Place = None) -> Array:
    """An array to be filled. It starts as zeros, which take no memory."""
    return zeros(shape, dtype=dtype, device=device)


def full(shape: Shape, fill_value: complex, *, dtype: DType | None = None, device: Place = None) -> Array:
    """An array with one value everywhere."""
    value = np.asarray(fill_value, dtype)
    if (
        dtype is not None
        and value.ndim == 0
        and (value.dtype.kind in "fb" or (value.dtype.kind in "iu" and abs(value.item()) < 2**53))
    ):
        return call("full", shape, value.item(), value.dtype, device=device)  # a constant, which needs no upload
    return call("broadcast_to", asarray(fill_value, dtype=dtype, device=device), shape)


def full_like(x: Array, /, fill_value: complex, *, dtype: DType | None = None, device: Place = None) -> Array:
    """`full` with the shape of `x`, and by default its type and device."""
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype, device=device or x.device)


def zeros_like(x: Array, /, *, dtype: DType | None = None, device: Place = None) -> Array:
    """`zeros` with the shape of `x`, and by default its type and device."""
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: DType | None = None, device: Place = None) -> Array:
    """`ones` with the shape of `x`, and by default its type and device."""
    return full_like(x, 1, dtype=dtype, device=device)


def empty_like(x: Array, /, *, dtype: DType | None = None, device: Place = None) -> Array:
    """`empty` with the shape of `x`, and by default its type and device."""
    return full_like(x, 0, dtype=dtype, device=device)


def arange(
    start: float, /, stop: float | None = None, step: float = 1, *, dtype: DType | None = None, device: Place = None
) -> Array:
    """start, start + step, ... up to but not including `stop`."""
    bounds: list[Any] = [0, start, step] if stop is None else [start, stop, step]
    bounds = [np.asarray(bound).item() for bound in bounds]
    if dtype is None and all(isinstance(bound, int) for bound in bounds):
        dtype = int64
    if dtype is not None and as_dtype(dtype) in INTEGRAL and max(map(abs, bounds)) >= 2**53:  # beyond C's doubles
        return asarray(range(*map(operator.index, bounds)), dtype=dtype, device=device)
    return call("arange", *(b if abs(b) < 2**63 else float(b) for b in bounds), _or_float(dtype, device), device=device)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Place = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced numbers from `start` to `stop`."""
    if dtype is None and (isinstance(start, complex) or isinstance(stop, complex)):
        dtype = default_complex(as_device(device))
    dtype = _or_float(dtype, device)
    if dtype.kind != "c":
        return call("linspace", float(start), float(stop), num, endpoint, dtype=dtype, device=device)  # type: ignore[arg-type]
    real, imaginary = (
        linspace(a, b, num, dtype=np.finfo(dtype).dtype, device=device, endpoint=endpoint)
        for a, b in ((start.real, stop.real), (start.imag, stop.imag))
    )
    return call("complex", real, imaginary)


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: DType | None = None, device: Place = None
) -> Array:
    """A matrix with ones on the diagonal `k`."""
    return call("eye", n_rows, n_cols, k, _or_float(dtype, device), device=device)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> list[Array]:
    """Coordinate arrays from coordinate vectors."""
    return list(call_many("meshgrid", *arrays, indexing=indexing)) if arrays else []


def tril(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above the diagonal `k`."""
    return call("tril", x, k)


def triu(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below the diagonal `k`."""
    return call("triu", x, k)
