"""Element types. They are NumPy's own objects, so `numpy.float32` and `tenon.float32` serve alike."""

import importlib
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

DType: TypeAlias = np.dtype[Any]

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

INTEGRAL = (bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64)
STANDARD = (*INTEGRAL, float32, float64, complex64, complex128)

# In the order of tn_dtype. The gap is for bfloat16, which comes from a package that is slow to import.
ALL: list[DType | None] = [*INTEGRAL, float16, None, float32, float64, complex64, complex128]
_BFLOAT16 = ALL.index(float16) + 1
_NUMBERS = {spelling: n for n, t in enumerate(ALL) if t is not None for spelling in (t, t.newbyteorder())}


def bfloat16() -> DType:
    dtype: DType = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    ALL[_BFLOAT16], _NUMBERS[dtype] = dtype, _BFLOAT16
    return dtype


def number_of(dtype: Any) -> int:
    """The tn_dtype for any spelling of a type, in either byte order."""
    known = bfloat16() if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype)
    if known not in _NUMBERS and (known.name != "bfloat16" or known != bfloat16()):
        raise TypeError(f"Tenon has no type {known}")
    return _NUMBERS[known]


def as_dtype(dtype: Any) -> DType:
    """The very object in ALL, which is how the extension knows a type."""
    return cast(DType, ALL[number_of(dtype)])


def dtype_of(value: Any) -> DType:
    """Of an array, or of a type in any of its spellings."""
    return as_dtype(value if isinstance(value, type | str | np.dtype) else value.dtype)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether `dtype` is of a kind, such as "integral" or "real floating", or of any in a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if isinstance(kind, str):
        return np.isdtype(float16 if as_dtype(dtype).name == "bfloat16" else dtype, kind)  # type: ignore[arg-type]
    return dtype == kind


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating-point type, or of an array's."""
    dtype = dtype_of(type)
    f = (importlib.import_module("ml_dtypes") if dtype.name == "bfloat16" else np).finfo(dtype)
    return FloatInfo(f.bits, float(f.eps), float(f.max), float(f.min), float(f.smallest_normal), f.dtype)


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer type, or of an array's."""
    i = np.iinfo(dtype_of(type))
    return IntegerInfo(i.bits, i.max, i.min, i.dtype)
