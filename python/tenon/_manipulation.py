"""The standard's functions that join, repeat, pick and limit elements."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy import broadcast_shapes

from ._core import Array, call
from ._creation import asarray, astype

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "clip",
    "concat",
    "put_along_axis",
    "repeat",
    "roll",
    "round",
    "stack",
    "take",
    "take_along_axis",
    "tile",
]

Axes: TypeAlias = int | tuple[int, ...]


def broadcast_to(x: Array, /, shape: tuple[int, ...]) -> Array:
    """`x` repeated to a shape."""
    return call("broadcast_to", x, shape)


def broadcast_arrays(*arrays: Array) -> list[Array]:
    """The arrays, each repeated to their common shape."""
    shape = broadcast_shapes(*map(np.shape, arrays))
    return [broadcast_to(x, shape) for x in arrays]


def concat(arrays: Sequence[Array], /, axis: int | None = 0) -> Array:
    """Joins arrays along an axis that they have, or flattened."""
    return call("concat", arrays, axis)


def stack(arrays: Sequence[Array], /, axis: int = 0) -> Array:
    """Joins arrays along a new axis."""
    return call("stack", arrays, axis)


def repeat(x: Array, repeats: int | Array, /, axis: int | None = None) -> Array:
    """Repeats each element so many times in a row."""
    return call("repeat", x, repeats, axis)


def roll(x: Array, /, shift: Axes, axis: Axes | None = None) -> Array:
    """Shifts the elements cyclically."""
    return call("roll", x, shift, axis)


def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    """Repeats the whole array along each axis."""
    return call("tile", x, repetitions)


def take(x: Array, indices: Array, /, axis: int | None = None) -> Array:
    """The slices at `indices` along an axis."""
    return call("take", x, indices, axis)


def take_along_axis(x: Array, indices: Array, /, axis: int = -1) -> Array:
    """Picks along an axis, with other indices for each slice."""
    return call("take_along_axis", x, indices, axis)


def put_along_axis(x: Array, indices: Array, values: Array | complex, axis: int) -> None:
    """Writes to the elements that `take_along_axis` would pick."""
    x[...] = call("put_along_axis", x, indices, values, axis)


def round(x: Array, /, decimals: int = 0) -> Array:
    """Rounds each element to so many decimal places, and halves to the even neighbour."""
    return call("round", x, decimals)


def clip(x: Array, /, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    """Limits each element to a range. Floats keep their type, and so do integers with integer bounds."""
    x = asarray(x)
    least, most = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.dtype.kind in "iu" else (-math.inf, math.inf)
    low = None if isinstance(min, int) and min <= least else min
    high = None if isinstance(max, int) and max >= most else max
    result = x.copy() if low is None and high is None else call("clip", x, low, high)
    return astype(result, x.dtype, copy=False) if result.dtype.kind == x.dtype.kind else result
