"""The standard's functions that rearrange, join and pick elements."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ._core import Array
from ._creation import asarray, astype, operand
from ._table import call

__all__ = [
    "broadcast_arrays",
    "broadcast_to",
    "clip",
    "concat",
    "expand_dims",
    "flip",
    "moveaxis",
    "permute_dims",
    "repeat",
    "reshape",
    "roll",
    "squeeze",
    "stack",
    "take",
    "take_along_axis",
    "tile",
    "unstack",
    "where",
]

Axes: TypeAlias = int | tuple[int, ...]


def broadcast_to(x: Array, /, shape: tuple[int, ...]) -> Array:
    """`x` repeated to a shape."""
    return call("broadcast_to", x, shape)


def broadcast_arrays(*arrays: Array) -> list[Array]:
    """The arrays, each repeated to their common shape."""
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return [broadcast_to(x, shape) for x in arrays]


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """Joins arrays along an axis that they have, or flattened."""
    return call("concat", arrays, axis)


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Joins arrays along a new axis."""
    return call("stack", arrays, axis)


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices of `x` along an axis."""
    return tuple(moveaxis(x, axis, 0))


def expand_dims(x: Array, /, axis: Axes = 0) -> Array:
    """Inserts axes of size 1."""
    axes = axis if isinstance(axis, tuple | list) else (axis,)
    np.lib.array_utils.normalize_axis_tuple(axes, x.ndim + len(axes))  # the standard asks for an IndexError
    return call("expand_dims", x, axis)


def squeeze(x: Array, /, axis: Axes) -> Array:
    """Removes axes of size 1."""
    return call("squeeze", x, axis)


def flip(x: Array, /, *, axis: Axes | None = None) -> Array:
    """Reverses the order along some axes, or all."""
    return call("flip", x, axis)


def moveaxis(x: Array, source: Axes, destination: Axes, /) -> Array:
    """Moves axes to new places, and keeps the order of the rest."""
    sources, destinations = (np.lib.array_utils.normalize_axis_tuple(axes, x.ndim) for axes in (source, destination))
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return permute_dims(x, tuple(order))


def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    """Puts the axes in another order."""
    return call("permute_dims", x, axes)


def reshape(x: Array, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Array:
    """The same elements in another shape. Arrays are values, so `copy` makes no difference."""
    return call("reshape", x, shape)


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Repeats each element so many times in a row."""
    return call("repeat", x, repeats, axis)


def roll(x: Array, /, shift: Axes, *, axis: Axes | None = None) -> Array:
    """Shifts the elements cyclically."""
    return call("roll", x, shift, axis)


def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    """Repeats the whole array along each axis."""
    return call("tile", x, repetitions)


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    """The slices at `indices` along an axis."""
    return call("take", x, indices, axis)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """Picks along an axis, with other indices for each slice."""
    return call("take_along_axis", x, indices, axis)


def where(condition: Array, x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1` where the condition holds, and else `x2`."""
    if not isinstance(x1, Array) and not isinstance(x2, Array):
        x1, x2 = (asarray(x, device=condition.device) for x in (x1, x2))
    return call("where", condition, operand(x1, x2), operand(x2, x1))


def clip(x: Array, /, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    """Limits each element to a range. Floats keep their type, and so do integers with integer bounds."""
    least, most = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.dtype.kind in "iu" else (-math.inf, math.inf)
    low = None if min is None or (isinstance(min, int) and min <= least) else operand(min, x)
    high = None if max is None or (isinstance(max, int) and max >= most) else operand(max, x)
    result = x[...] if low is None and high is None else call("clip", x, low, high)
    return astype(result, x.dtype, copy=False) if result.dtype.kind == x.dtype.kind else result
