"""Gradients of Python functions. Arrays keep their history only while such a function runs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from . import _core
from ._core import Array, call
from ._creation import asarray


@contextlib.contextmanager
def recording(on: bool) -> Iterator[bool]:
    """Says whether this thread's results keep their history for a while, and tells whether they did before."""
    was_on = _core.record(on)
    try:
        yield was_on
    finally:
        _core.record(was_on)


def _map(function: Callable[[Any], Any], tree: Any) -> Any:
    """Applies a function to each leaf of nested lists, tuples and dictionaries."""
    if isinstance(tree, dict):
        return {key: _map(function, value) for key, value in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(_map(function, value) for value in tree)
    return function(tree)


def value_and_grad(f: Callable[..., Array]) -> Callable[..., tuple[Array, Any]]:
    """A function that gives f's scalar result, and its gradient by the first argument.

    That argument is an array, or lists, tuples and dictionaries of them, and the gradient has the same form.
    """

    @functools.wraps(f)
    def both(x: Any, /, *args: Any, **keywords: Any) -> tuple[Array, Any]:
        variables: list[Array] = []

        def variable(leaf: Any) -> Array:
            # A value of its own, since f may also reach `leaf` as a constant; and a second array, which f may write to.
            variables.append(call("copy", asarray(leaf)))
            return variables[-1].copy()

        with recording(True) as is_nested:
            y = f(_map(variable, x), *args, **keywords)
            results = (y, *_core.gradients(y, tuple(variables)))
        rest: Iterator[Array] = iter(results if is_nested else [call("detach", result) for result in results])
        return next(rest), _map(lambda _: next(rest), x)

    return both


def grad(f: Callable[..., Array]) -> Callable[..., Any]:
    """A function that gives the gradient alone. It can be differentiated again."""
    both = value_and_grad(f)
    return functools.wraps(f)(lambda *args, **keywords: both(*args, **keywords)[1])
