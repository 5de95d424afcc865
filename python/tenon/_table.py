"""Calls through the C library's table of expression functions, which gives Python every operation that C has."""

import functools
import itertools
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._core import Array
from ._device import Device, as_device, default_float
from ._dtypes import ALL, INTEGRAL, as_dtype, float32

_SPELLINGS = {dtype: dtype.name for dtype in ALL}


def _spell(value: Any, arrays: list[Any]) -> str:
    """An argument as an expression. Arrays join the list, and are named by their place in it."""
    if isinstance(value, Array | np.ndarray):
        arrays.append(value)
        return f"a{len(arrays) - 1}"
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return repr(value)
    if isinstance(value, tuple | list):
        return "(" + "".join([_spell(item, arrays) + "," for item in value]) + ")"
    if isinstance(value, np.dtype | type):
        return _SPELLINGS[as_dtype(value)]
    if isinstance(value, complex):
        return f"({value.real!r} + {value.imag!r} * 1j)"
    return repr(operator.index(value))


def _is_list_of_floats(items: list[Any] | tuple[Any, ...]) -> bool:
    if all(isinstance(item, int | float) for item in items):
        return any(isinstance(item, float) for item in items)
    return all(isinstance(item, list | tuple) for item in items) and any(map(_is_list_of_floats, items))


@functools.lru_cache(64)
def _names(count: int) -> str:
    return ",".join(f"a{index}" for index in range(count))


def upload(values: np.ndarray[Any, Any], device: Device) -> Array:
    dtype = as_dtype(values.dtype)
    data = np.ascontiguousarray(values, dtype).reshape(-1).view(np.uint8)
    return _core.upload(device._address, ALL.index(dtype), values.shape, data)


def call_many(name: str, /, *args: Any, device: Device | str | None = None, **keywords: Any) -> tuple[Array, ...]:
    """All the results of a function of the table. `device` is for new arrays, and by default that of the arguments."""
    if args and isinstance(args[0], list | tuple) and _is_list_of_floats(args[0]):  # which an expression takes for f32
        args = (np.asarray(args[0], default_float(as_device(device))), *args[1:])
    arrays: list[Any] = []
    spelled = [_spell(value, arrays) for value in args]
    spelled += [f"{key}={_spell(value, arrays)}" for key, value in keywords.items()]
    place = as_device(device or next((x.device for x in arrays if isinstance(x, Array)), None))
    operands = tuple([x if isinstance(x, Array) else upload(x, place) for x in arrays])
    try:
        return _core.evaluate(place._address, f"{name}({','.join(spelled)})", _names(len(arrays)), operands)
    except Exception as error:  # the caller wrote no expression, so its column means nothing
        raise type(error)(re.sub(r"^(tn_expr_many: )?column \d+: ", "", str(error))) from None


def call(name: str, /, *args: Any, **keywords: Any) -> Array:
    """The one result of a function of the table."""
    return call_many(name, *args, **keywords)[0]


def _are_integers(arguments: list[Any]) -> bool:
    """Whether none of the arguments is a type, or an array of floats."""
    names_type = any(
        isinstance(x, np.dtype | type) or (isinstance(x, str) and x in ("f32", "float32")) for x in arguments
    )
    return not names_type and all(x.dtype in INTEGRAL for x in arguments if isinstance(x, Array | np.ndarray))


def _derive(name: str, parameters: str) -> Callable[..., Any]:
    def function(*args: Any, **keywords: Any) -> Any:
        results = call_many(name, *args, **keywords)
        if results and results[0].dtype == float32 and _are_integers([*args, *keywords.values()]):
            wide = default_float(results[0].device)  # where C takes f32 for integers, NumPy's programs expect f64
            if args and isinstance(args[0], Array):
                results = call_many(name, call("astype", args[0], wide), *args[1:], **keywords)
        return results[0] if len(results) == 1 and name not in ("split", "lstsq") else results

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{name}({parameters})\n\nTenon's {name}. A bar separates the spellings of a parameter."
    return function


def functions(wanted: Callable[[str], bool]) -> dict[str, Callable[..., Any]]:
    """The functions of the table whose topic is wanted, by name.

    It leaves out those that draw random numbers, since every expression starts the same stream anew.
    """
    found: dict[str, Callable[..., Any]] = {}
    for index in itertools.count():
        row = _core.function_at(index)
        if row is None:
            break
        topic, name, parameters = row
        if wanted(topic) and "seed" not in parameters and name not in ("dropout", "categorical"):
            found.setdefault(name, _derive(name, parameters))
    return found
