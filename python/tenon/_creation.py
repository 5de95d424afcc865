"""The standard's functions that make arrays and convert their types."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _core
from ._core import Array, call, call_many
from ._device import DLPACK_CPU, Device, as_device, default_complex, default_float
from ._dtypes import INTEGRAL, DType, as_dtype, bool_, complex128, dtype_of, float64, int64, number_of

__all__ = [
    "arange",
    "array",
    "asarray",
    "astype",
    "can_cast",
    "copy",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "identity",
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


def _array_in(value: Any) -> Array | None:
    """The first of Tenon's arrays in nested lists and tuples."""
    if not isinstance(value, list | tuple) or set(map(type, value)).isdisjoint((Array, list, tuple)):
        return value if isinstance(value, Array) else None
    return next((x for x in map(_array_in, value) if x is not None), None)


def _default_for(dtype: DType, device: Device) -> DType:
    """The type for Python's numbers, which NumPy holds in `dtype`."""
    return {float64: default_float(device), complex128: default_complex(device)}.get(dtype, as_dtype(dtype))


def asarray(obj: Any, /, dtype: DType | None = None, *, device: Place = None, copy: bool | None = None) -> Array:
    """An array from another, from a number, from nested sequences or from a buffer. Foreign memory is copied."""
    if isinstance(obj, Array):
        if dtype is None and device is None and not copy:
            return obj
        result = astype(obj, obj.dtype if dtype is None else dtype, copy=bool(copy), device=device)
        if copy is False and result is not obj:
            raise ValueError("asarray: another type or device needs a copy")
        return result
    if copy is False:
        raise ValueError("asarray: only an array of Tenon's needs no copy")
    if (item := _array_in(obj)) is not None:  # so that its items stay lazy, and keep their history
        return call("stack", [asarray(row, dtype, device=device or item.device) for row in obj])
    place = as_device(device)
    values = np.asarray(obj, dtype, order="C")
    dtype = as_dtype(values.dtype) if dtype is not None or hasattr(obj, "dtype") else _default_for(values.dtype, place)
    return _core.upload(place._address, number_of(dtype), values.shape, values.astype(dtype, copy=False))


def array(obj: Any, /, dtype: DType | None = None, *, device: Place = None, copy: bool | None = True) -> Array:
    """`asarray`, but by default it copies an array of Tenon's too."""
    return asarray(obj, dtype, device=device, copy=copy)


def copy(x: Array, /) -> Array:
    """An array of the same value, which does not share its elements."""
    return asarray(x, copy=True)


def operand(value: Any, other: Any) -> Array:
    """`value` as an array that can meet `other`. A Python number takes the type that their result would have."""
    if not isinstance(other, Array):
        return asarray(value)
    if isinstance(value, np.generic):
        return full((), value.item(), value.dtype, device=other.device)
    if isinstance(value, int):  # that is too large for a weak scalar
        return full((), value, result_type(other, value), device=other.device)
    return asarray(value, device=other.device)


def argument(value: Any, place: Array | Place, is_data: bool) -> Any:
    """What `call` can spell of an argument. Data, which is the first where no array follows, becomes an array."""
    device = place.device if isinstance(place, Array) else place
    if isinstance(value, np.dtype | type):
        return as_dtype(value)
    if is_data and isinstance(value, list | tuple) and value and isinstance(value[0], np.ndarray):
        return value  # the parts of a join
    if isinstance(value, np.generic) and not is_data:
        return value.item()
    if isinstance(value, str):
        return str(value)
    if is_data or isinstance(value, range) or hasattr(value, "__array__"):
        return asarray(value, device=device)
    return operator.index(value)


def from_dlpack(x: Any, /, *, device: Place = None, copy: bool | None = None) -> Array:
    """A copy of any array that can put its elements in the CPU's memory through DLPack."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("from_dlpack: Tenon computes later, so it copies memory that its owner could change")
    try:
        capsule = x.__dlpack__(max_version=(1, 0), dl_device=DLPACK_CPU)
    except TypeError:  # a producer from before version 1
        capsule = x.__dlpack__()
    return _core.import_capsule(as_device(device)._address, capsule)


def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: Place = None) -> Array:
    """`x` in another type. Floats become integers by truncation, and saturate."""
    dtype = as_dtype(dtype)
    result = x if x.dtype is dtype else call("astype", x, dtype)
    if device is not None:
        result = result.to_device(device)
    return x.copy() if copy and result is x else result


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


def zeros(shape: Shape, dtype: DType | None = None, *, device: Place = None) -> Array:
    """An array of zeros."""
    return call("zeros", shape, _or_float(dtype, device), device=device)


def ones(shape: Shape, dtype: DType | None = None, *, device: Place = None) -> Array:
    """An array of ones."""
    return call("ones", shape, _or_float(dtype, device), device=device)


def empty(shape: Shape, dtype: DType | None = None, *, device: Place = None) -> Array:
    """An array to be filled. It starts as zeros, which take no memory."""
    return zeros(shape, dtype=dtype, device=device)


def full(shape: Shape, fill_value: complex, dtype: DType | None = None, *, device: Place = None) -> Array:
    """An array with one value everywhere."""
    if isinstance(fill_value, int | float | complex | np.generic):  # a constant, which needs no upload
        value = np.asarray(fill_value, dtype)
        dtype = _default_for(value.dtype, as_device(device)) if dtype is None else value.dtype
        return call("full", shape, value.item(), dtype, device=device)
    return call("broadcast_to", asarray(fill_value, dtype, device=device), shape)


def full_like(x: Array, /, fill_value: complex, dtype: DType | None = None, *, device: Place = None) -> Array:
    """`full` with the shape of `x`, and by default its type and device."""
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype, device=device or x.device)


def zeros_like(x: Array, /, dtype: DType | None = None, *, device: Place = None) -> Array:
    """`zeros` with the shape of `x`, and by default its type and device."""
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, dtype: DType | None = None, *, device: Place = None) -> Array:
    """`ones` with the shape of `x`, and by default its type and device."""
    return full_like(x, 1, dtype=dtype, device=device)


def empty_like(x: Array, /, dtype: DType | None = None, *, device: Place = None) -> Array:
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
    num: int = 50,
    *,
    dtype: DType | None = None,
    device: Place = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced numbers from `start` to `stop`."""
    if dtype is None and (isinstance(start, complex) or isinstance(stop, complex)):
        dtype = default_complex(as_device(device))
    return call("linspace", start, stop, num, endpoint, dtype=_or_float(dtype, device), device=device)


def eye(
    n_rows: int, n_cols: int | None = None, /, k: int = 0, *, dtype: DType | None = None, device: Place = None
) -> Array:
    """A matrix with ones on the diagonal `k`."""
    return call("eye", n_rows, n_cols, k, _or_float(dtype, device), device=device)


def identity(n: int, dtype: DType | None = None, *, device: Place = None) -> Array:
    """`eye` of a square."""
    return eye(n, dtype=dtype, device=device)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> list[Array]:
    """Coordinate arrays from coordinate vectors."""
    return list(call_many("meshgrid", *arrays, indexing=indexing)) if arrays else []


def tril(x: Array, /, k: int = 0) -> Array:
    """Each matrix with zeros above the diagonal `k`."""
    return call("tril", x, k)


def triu(x: Array, /, k: int = 0) -> Array:
    """Each matrix with zeros below the diagonal `k`."""
    return call("triu", x, k)
