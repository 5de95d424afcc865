"""Random numbers with NumPy's names. They are drawn on the device, fuse like any operation, and are the same on all.

The module's functions draw from one shared generator, which `seed` restarts.
"""

import math
import operator
import random as _standard
from typing import Any, TypeAlias

import numpy as np

from ._core import Array, call
from ._creation import Place, Shape, asarray
from ._device import as_device, default_float
from ._dtypes import DType, int64
from ._elementwise import log1p

__all__ = [
    "Generator",
    "choice",
    "default_rng",
    "exponential",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "seed",
    "shuffle",
    "standard_normal",
    "uniform",
]

Size: TypeAlias = Shape | None


class Generator:
    """A sequence of draws that a seed repeats. Each draw is a Philox stream of its own."""

    def __init__(self, seed: int | None = None, *, device: Place = None) -> None:
        self._seeds = _standard.Random(None if seed is None else operator.index(seed))
        self._device = device

    def _next_seed(self) -> int:
        return self._seeds.getrandbits(63)

    def _floats(self, name: str, first: float, second: float, size: Size, dtype: DType | None) -> Array:
        dtype = default_float(as_device(self._device)) if dtype is None else dtype
        return call(name, first, second, size, dtype=dtype, seed=self._next_seed(), device=self._device)

    def _scaled(self, name: str, offset: Any, factor: Any, size: Size, dtype: DType | None) -> Array:
        """Draws of a standard distribution, for parameters that may be arrays."""
        shape = np.broadcast_shapes(np.shape(offset), np.shape(factor)) if size is None else size
        result: Array = self._floats(name, 0, 1, shape, dtype) * factor + offset
        return result

    def random(self, size: Size = None, dtype: DType | None = None) -> Array:
        """Floats in [0, 1)."""
        return self._floats("uniform", 0, 1, size, dtype)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None, *, dtype: DType | None = None) -> Array:
        """Floats in [low, high)."""
        if np.isscalar(low) and np.isscalar(high):
            return self._floats("uniform", low, high, size, dtype)  # type: ignore[arg-type]
        return self._scaled("uniform", low, asarray(high, dtype, device=self._device) - low, size, dtype)

    def standard_normal(self, size: Size = None, dtype: DType | None = None) -> Array:
        """Normally distributed floats, of mean 0 and deviation 1."""
        return self._floats("normal", 0, 1, size, dtype)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, *, dtype: DType | None = None) -> Array:
        """Normally distributed floats, of mean `loc` and deviation `scale`."""
        if np.isscalar(loc) and np.isscalar(scale):
            return self._floats("normal", loc, scale, size, dtype)  # type: ignore[arg-type]
        return self._scaled("normal", loc, scale, size, dtype)

    def exponential(self, scale: Any = 1.0, size: Size = None, *, dtype: DType | None = None) -> Array:
        """Exponentially distributed floats, of mean `scale`."""
        result: Array = -log1p(-self.random(np.shape(scale) if size is None else size, dtype)) * scale
        return result

    def integers(
        self, low: int, high: int | None = None, size: Size = None, dtype: DType = int64, endpoint: bool = False
    ) -> Array:
        """Integers in [low, high), or in [0, low). With `endpoint` the upper bound is among them."""
        low, high = (0, low) if high is None else (low, high)
        return call("integers", low, high + endpoint, size, dtype, seed=self._next_seed(), device=self._device)

    def permutation(self, x: Any) -> Array:
        """The rows of an array in random order, or the integers below `x`."""
        return call("permutation", x, seed=self._next_seed(), device=self._device)

    def shuffle(self, x: Array) -> None:
        """Puts the rows of an array in random order."""
        x[...] = self.permutation(x)

    def choice(self, a: Any, size: Size = None, replace: bool = True, p: Any = None) -> Array:
        """Rows of an array, or integers below `a`, with equal probabilities or in proportion to `p`."""
        rows = None if np.ndim(a) == 0 else asarray(a, device=self._device)
        count, shape = operator.index(a) if rows is None else len(rows), () if size is None else size
        weights = None if p is None else asarray(p, device=self._device)
        if weights is not None and (weights.shape != (count,) or not ((weights >= 0).all() & weights.any())):
            raise ValueError(f"choice: `p` must be {count} probabilities")
        if not replace:
            wanted = math.prod(np.broadcast_shapes(shape))
            if wanted > (count if weights is None else call("count_nonzero", weights)):
                raise ValueError(f"choice: there are not {wanted} different things to choose")
            # Each arrives after a random time, at a rate that is its weight.
            order = self.permutation(count) if weights is None else (self.exponential(size=count) / weights).argsort()
            picks = order[:wanted].reshape(shape)
        elif weights is None:
            picks = self.integers(count, size=shape)
        else:
            bounds = weights.astype(default_float(weights.device)).cumsum()
            picks = call("searchsorted", bounds / bounds[-1], self.random(shape), "right")
        return picks if rows is None else rows[picks]


def default_rng(seed: int | Generator | None = None, *, device: Place = None) -> Generator:
    """A new generator. Without a seed it is different each time."""
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)


_shared = Generator()
choice, exponential, normal, permutation = _shared.choice, _shared.exponential, _shared.normal, _shared.permutation
randint, random, shuffle = _shared.integers, _shared.random, _shared.shuffle
standard_normal, uniform = _shared.standard_normal, _shared.uniform


def seed(value: int | None = None) -> None:
    """Restarts the shared generator, which dropout and the other random layers use too."""
    _shared._seeds = Generator(value)._seeds


def rand(*shape: int) -> Array:
    """Floats in [0, 1)."""
    return random(shape)


def randn(*shape: int) -> Array:
    """Normally distributed floats, of mean 0 and deviation 1."""
    return standard_normal(shape)
