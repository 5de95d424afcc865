"""The standard's functions that reduce, accumulate, search and sort."""

from typing import Literal, NamedTuple, TypeAlias

from ._core import Array, call, call_many
from ._creation import asarray
from ._dtypes import DType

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


def sum(x: Array, /, axis: Axes = None, *, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """The sum. Integers widen to 64 bits, unless there is a `dtype`."""
    return call("sum", x, axis, dtype, keepdims=keepdims)


def prod(x: Array, /, axis: Axes = None, *, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """The product. Integers widen to 64 bits, unless there is a `dtype`."""
    return call("prod", x, axis, dtype, keepdims=keepdims)


def mean(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The arithmetic mean."""
    return call("mean", x, axis, keepdims=keepdims)


def var(x: Array, /, axis: Axes = None, *, correction: float = 0.0, ddof: float = 0.0, keepdims: bool = False) -> Array:
    """The variance, which divides by the count less `correction`, NumPy's `ddof`."""
    return call("var", x, axis, correction=correction or ddof, keepdims=keepdims)


def std(x: Array, /, axis: Axes = None, *, correction: float = 0.0, ddof: float = 0.0, keepdims: bool = False) -> Array:
    """The square root of `var`."""
    return call("std", x, axis, correction=correction or ddof, keepdims=keepdims)


def min(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The least element, or NaN if there is one."""
    return call("min", x, axis, keepdims=keepdims)


def max(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest element, or NaN if there is one."""
    return call("max", x, axis, keepdims=keepdims)


def argmin(x: Array, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first least element."""
    return call("argmin", x, axis, keepdims=keepdims)


def argmax(x: Array, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first greatest element."""
    return call("argmax", x, axis, keepdims=keepdims)


def all(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether every element is nonzero."""
    return call("all", x, axis, keepdims=keepdims)


def any(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether some element is nonzero."""
    return call("any", x, axis, keepdims=keepdims)


def count_nonzero(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """How many elements are nonzero."""
    return call("count_nonzero", x, axis, keepdims=keepdims)


def _accumulate(name: str, x: Array, axis: int | None, dtype: DType | None, include_initial: bool) -> Array:
    if axis is None and asarray(x).ndim > 1:
        raise ValueError(f"{name}: an array of several axes needs `axis`")
    return call(name, x, axis, dtype, include_initial=include_initial)


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    """The sums so far along an axis."""
    return _accumulate("cumulative_sum", x, axis, dtype, include_initial)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    """The products so far along an axis."""
    return _accumulate("cumulative_prod", x, axis, dtype, include_initial)


def diff(
    x: Array, /, n: int = 1, axis: int = -1, *, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """The differences of order `n` between neighbours."""
    return call("diff", x, n, axis, prepend, append)


def sort(x: Array, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Array:
    """The elements in order. It is always stable, and NaN counts as the largest."""
    return call("sort", x, axis, descending=descending)


def argsort(x: Array, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Array:
    """The positions that `sort` takes its elements from."""
    return call("argsort", x, axis, descending=descending)


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """The coordinates of the nonzero elements, a vector for each axis."""
    x = asarray(x)
    if not x.ndim:
        raise ValueError("nonzero: the array has no axes")
    return call_many("nonzero", x != 0 if x.dtype.kind == "c" else x)


def searchsorted(
    x1: Array, x2: Array, /, side: Literal["left", "right"] = "left", *, sorter: Array | None = None
) -> Array:
    """Where each of `x2` would go in the sorted vector `x1`."""
    return call("searchsorted", x1, x2, side, sorter)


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


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct elements in order, where each first occurs, which each element is, and how often each occurs."""
    return UniqueAll(*call_many("unique", x, True, True, True, equal_nan=False))


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct elements in order, and how often each occurs."""
    return UniqueCounts(*call_many("unique", x, return_counts=True, equal_nan=False))


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct elements in order, and which of them each element is."""
    return UniqueInverse(*call_many("unique", x, return_inverse=True, equal_nan=False))


def unique_values(x: Array, /) -> Array:
    """The distinct elements in order. No NaN equals another."""
    return call("unique", x, equal_nan=False)
