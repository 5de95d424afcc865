"""The functions that give views, which share their elements with the array that they come from, as in NumPy."""

import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _core
from ._core import Array
from ._creation import asarray

__all__ = [
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "imag",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "ravel",
    "real",
    "reshape",
    "split",
    "squeeze",
    "swapaxes",
    "transpose",
    "unstack",
]

Axes: TypeAlias = int | Sequence[int]


def _listed(values: Any) -> tuple[int, ...]:
    return tuple(values) if isinstance(values, tuple | list) or getattr(values, "shape", ()) != () else (values,)


def real(x: Array, /) -> Array:
    """The real parts."""
    return asarray(x).real


def imag(x: Array, /) -> Array:
    """The imaginary parts."""
    return asarray(x).imag


def reshape(x: Array, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Array:
    """The same elements in another shape: a view if the strides allow one, and else a copy."""
    result = _core.reshape(asarray(x), _listed(shape))
    if copy is False and result.base is None:
        raise ValueError("reshape: this shape of this view needs a copy")
    return result.copy() if copy else result


def ravel(x: Array, /) -> Array:
    """The elements in one row: a view if they follow one another, and else a copy."""
    x = asarray(x)
    return reshape(x, -1, copy=not _core.is_contiguous(x))


def expand_dims(x: Array, /, axis: Axes = 0) -> Array:
    """Inserts axes of size 1."""
    x = asarray(x)
    rank = x.ndim + len(_listed(axis))
    axes = normalize_axis_tuple(axis, rank)
    return x[*(None if place in axes else slice(None) for place in range(rank)), ...]


def squeeze(x: Array, /, axis: Axes | None = None) -> Array:
    """Removes some axes of size 1, or all."""
    return reshape(x, _core.call("squeeze", x, axis).shape)


def flip(x: Array, /, axis: Axes | None = None) -> Array:
    """Reverses the order along some axes, or all."""
    x = asarray(x)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[*(slice(None, None, -1 if place in axes else 1) for place in range(x.ndim)), ...]


def flipud(x: Array, /) -> Array:
    """Reverses the rows."""
    return flip(x, 0)


def fliplr(x: Array, /) -> Array:
    """Reverses the columns."""
    return flip(x, 1)


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    """Puts the axes in another order."""
    return _core.permute(asarray(x), tuple(axes))


def transpose(x: Array, /, axes: Sequence[int] | None = None) -> Array:
    """Puts the axes in another order, by default the reverse."""
    return asarray(x).T if axes is None else permute_dims(x, axes)


def matrix_transpose(x: Array, /) -> Array:
    """Swaps the last two axes."""
    return asarray(x).mT


def moveaxis(x: Array, source: Axes, destination: Axes, /) -> Array:
    """Moves axes to new places, and keeps the order of the rest."""
    x = asarray(x)
    sources, destinations = (normalize_axis_tuple(axes, x.ndim) for axes in (source, destination))
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return permute_dims(x, order)


def swapaxes(x: Array, axis1: int, axis2: int, /) -> Array:
    """Exchanges two axes."""
    x = asarray(x)
    first, second = (normalize_axis_index(axis, x.ndim) for axis in (axis1, axis2))
    return permute_dims(x, [{first: second, second: first}.get(axis, axis) for axis in range(x.ndim)])


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices of `x` along an axis."""
    return tuple(moveaxis(x, axis, 0))


def split(x: Array, indices_or_sections: int | Sequence[int], /, axis: int = 0) -> list[Array]:
    """Cuts along an axis, into so many equal parts or at these positions."""
    x = asarray(x)
    before = [slice(None)] * normalize_axis_index(axis, x.ndim)
    ends = itertools.accumulate(part.shape[axis] for part in _core.call_many("split", x, indices_or_sections, axis))
    return [x[*before, start:end] for start, end in itertools.pairwise([0, *ends])]
