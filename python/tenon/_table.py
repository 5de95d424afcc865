"""Functions derived from the C library's table of expression functions, so that a new operation needs no line here."""

import itertools
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from . import _core, random

Function: TypeAlias = Callable[..., Any]

# Python has its own ways for some, and the rest would give copies where a user expects views.
_LEFT_OUT = {"item", "len", "ndim", "permute", "shape", "size", "unsqueeze", "update_slice"}
_ALWAYS_TUPLES = {"lstsq", "nonzero"}

_rows = itertools.takewhile(bool, map(_core.function_at, itertools.count()))
_ROWS = {name: (topic, parameters) for topic, name, parameters in filter(None, _rows) if name not in _LEFT_OUT}


def derive(name: str, module: str = "tenon") -> Function:
    """The table's function of that name. One that draws random numbers gets a fresh seed, unless it is given one."""
    parameters = _ROWS[name][1]
    known = set(re.findall(r"\w+", re.sub(r"=[^,]*", "", parameters)))

    def function(*args: Any, **keywords: Any) -> Any:
        if not known.issuperset(keywords):
            raise TypeError(f"{name}({parameters}) has no parameter {min(keywords.keys() - known)!r}")
        if "seed" in known and keywords.get("seed") is None:
            keywords["seed"] = random._shared._next_seed()
        results = _core.call_many(name, *args, **keywords)
        return results[0] if len(results) == 1 and name not in _ALWAYS_TUPLES else results

    function.__name__, function.__qualname__, function.__module__ = name, name, module
    function.__doc__ = f"{name}({parameters})\n\nTenon's {name}. A bar separates the spellings of a parameter."
    return function


def complete(
    namespace: dict[str, Any], *topics: str, also: str = ""
) -> tuple[Callable[[str], Function], Callable[[], list[str]]]:
    """A module's __getattr__ and __dir__, which add to it the functions of some topics, and those that `also` names."""
    names = {name for name, (topic, _) in _ROWS.items() if topic in topics} | set(also.split())

    def find(name: str) -> Function:
        if name not in names:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        function = namespace[name] = derive(name, namespace["__name__"])
        return function

    return find, lambda: sorted({*namespace.get("__all__", namespace), *names})
