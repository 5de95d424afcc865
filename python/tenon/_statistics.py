"""The standard's functions that reduce, accumulate, search and sort."""

from typing import Literal, NamedTuple, TypeAlias

from ._core import Array, isnan
from ._creation import astype, floats, full, operand
from ._dtypes import DType, int64
from ._manipulation import concat, reshape, take, where
from ._table import call, call_many

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "max",
    "mean",
    "min",
    "nonzero",
    "prod",
    "searchsorted",
    "sort",
    "std",
    "sum",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "var",
]

Axes: TypeAlias = int | tuple[int, ...] | None


def sum(x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """The sum. Integers widen to 64 bits, unless there is a `dtype`."""
    return call("sum", x, axis, dtype, keepdims=keepdims)


def prod(x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """The product. Integers widen to 64 bits, unless there is a `dtype`."""
    return call("prod", x, axis, dtype, keepdims=keepdims)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The arithmetic mean."""
    return call("mean", floats(x), axis, keepdims=keepdims)


def var(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    """The variance, which divides by the count less `correction`."""
    return call("var", floats(x), axis, correction=correction, keepdims=keepdims)


def std(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    """The square root of `var`."""
    return call("std", floats(x), axis, correction=correction, keepdims=keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The least element, or NaN if there is one."""
    return call("min", x, axis, keepdims=keepdims)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest element, or NaN if there is one."""
    return call("max", x, axis, keepdims=keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first least element."""
    return call("argmin", x, axis, keepdims=keepdims)


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first greatest element."""
    return call("argmax", x, axis, keepdims=keepdims)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether every element is nonzero."""
    return call("all", x, axis, keepdims=keepdims)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element is nonzero."""
    return call("any", x, axis, keepdims=keepdims)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements are nonzero."""
    return call("count_nonzero", x, axis, keepdims=keepdims)


def _accumulate(name: str, initial: int | None, x: Array, axis: int | None, dtype: DType | None) -> Array:
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name}: an array of several axes needs `axis`")
    result = call(name, x, axis, dtype)
    if initial is None:
        return result
    shape = list(result.shape)
    shape[axis or 0] = 1
    return concat([full(shape, initial, dtype=result.dtype, device=x.device), result], axis=axis or 0)


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    """The sums so far along an axis."""
    return _accumulate("cumulative_sum", 0 if include_initial else None, x, axis, dtype)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    """The products so far along an axis."""
    return _accumulate("cumulative_prod", 1 if include_initial else None, x, axis, dtype)


def diff(
    x: Array, /, *, axis: int = -1, n: int = 1, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """The differences of order `n` between neighbours."""
    return call("diff", concat([part for part in (prepend, x, append) if part is not None], axis=axis), n, axis)


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The elements in order. It is always stable, and NaN counts as the largest."""
    return call("sort", x, axis, descending=descending)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The positions that `sort` takes its elements from."""
    return call("argsort", x, axis, descending=descending)


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """The coordinates of the nonzero elements, a vector for each axis."""
    if not x.ndim:
        raise ValueError("nonzero: the array has no axes")
    return call_many("nonzero", x != 0 if x.dtype.kind == "c" else x)


def searchsorted(
    x1: Array, x2: Array, /, *, side: Literal["left", "right"] = "left", sorter: Array | None = None
) -> Array:
    """Where each of `x2` would go in the sorted vector `x1`."""
    return call("searchsorted", x1 if sorter is None else take(x1, sorter), operand(x2, x1), side)


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def _labels(flat: Array) -> Array:
    """Numbers that sort as the elements do, and are equal only where those are. So each NaN has its own."""
    if flat.dtype.kind in "biu":
        return flat
    parts = (call("real", flat), call("imag", flat)) if flat.dtype.kind == "c" else (flat,)
    labels = full((), 0, dtype=int64, device=flat.device)
    for part in parts:
        labels = labels * flat.size + call_many("unique", part, return_inverse=True)[1]
    missing = isnan(flat)
    return where(missing, flat.size ** len(parts) + cumulative_sum(astype(missing, int64)), labels)


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct elements in order, where each first occurs, which each element is, and how often each occurs."""
    flat = reshape(x, (x.size,))
    _, indices, inverse, counts = call_many("unique", _labels(flat), True, True, True)
    return UniqueAll(take(flat, indices), indices, reshape(inverse, x.shape), counts)


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct elements in order, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct elements in order, and which of them each element is."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Array, /) -> Array:
    """The distinct elements in order. No NaN equals another."""
    return unique_all(x).values
