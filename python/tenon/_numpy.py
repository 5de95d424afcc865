"""What a program written for NumPy expects of an array beyond the standard: its methods, and NumPy's ufuncs."""

import sys
from typing import Any

import numpy as np

from . import _creation, _table, _views
from ._array import method
from ._core import Array
from ._manipulation import clip

_FROM_THE_TABLE = (
    "all any argmax argmin argsort conj cumprod cumsum diagonal dot max mean min nonzero prod repeat round std sum take"
    " trace var"
)


def _add_method(function: _table.Function) -> None:
    def forward(self: Array, /, *args: Any, out: None = None, **keywords: Any) -> Any:
        if out is not None:  # NumPy's functions pass it on to these methods
            raise TypeError(f"{function.__name__} has no `out`; assign its result")
        return function(self, *args, **keywords)

    forward.__name__, forward.__doc__ = function.__name__, function.__doc__
    method(forward)


for _function in map(_table.derive, _FROM_THE_TABLE.split()):
    _add_method(_function)
for _function in clip, _creation.astype, _views.ravel, _views.squeeze, _views.swapaxes:
    _add_method(_function)
Array.itemsize = property(lambda x: x.dtype.itemsize, doc="The bytes of an element.")  # type: ignore[method-assign,assignment,misc]
Array.nbytes = property(lambda x: x.size * x.itemsize, doc="The bytes of all elements.")  # type: ignore[method-assign,assignment,misc]


@method
def reshape(self: Array, *shape: Any) -> Array:
    """tenon.reshape. The sizes may also be given one by one."""
    return _views.reshape(self, shape[0] if len(shape) == 1 else shape)


@method
def transpose(self: Array, *axes: Any) -> Array:
    """tenon.transpose. The axes may also be given one by one."""
    return _views.transpose(self, axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None)


@method
def flatten(self: Array) -> Array:
    """A copy of the elements in one row."""
    return _views.reshape(self, -1, copy=True)


@method
def fill(self: Array, value: Any) -> None:
    """Sets every element."""
    self[...] = value


@method
def __divmod__(self: Array, other: Any, /) -> tuple[Array, Array]:
    return self // other, self % other


@method
def __round__(self: Array, digits: int | None = None, /) -> Any:
    return round(self.item(), digits)


@method
def __array_ufunc__(self: Array, ufunc: np.ufunc, how: str, /, *inputs: Any, **keywords: Any) -> Any:
    """A plain call of one of NumPy's ufuncs stays on the device. Any other, as in `ndarray += x`, works on copies."""
    own = getattr(sys.modules["tenon"], ufunc.__name__, None) if getattr(np, ufunc.__name__, None) is ufunc else None
    if own and how == "__call__" and not keywords:
        return own(*inputs)
    if any(isinstance(x, Array) for x in (inputs[:1] if how == "at" else keywords.get("out", ()))):
        return NotImplemented  # the result would go to a copy
    if "where" in keywords:
        keywords["where"] = np.asarray(keywords["where"])
    return getattr(ufunc, how)(*(np.asarray(x) if isinstance(x, Array) else x for x in inputs), **keywords)
