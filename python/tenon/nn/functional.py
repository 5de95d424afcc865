"""Layers, activations and losses, with the names and keywords of torch.nn.functional."""

import secrets
from collections.abc import Callable
from typing import Any

from .. import _table
from .._core import Array
from .._manipulation import where

_ACTIVATIONS = "elu gelu leaky_relu log_softmax one_hot relu selu sigmoid silu softmax softplus softsign tanh"
_everything = _table.functions(lambda topic: True)
_functions = _table.functions(lambda topic: topic == "neural networks")
_functions |= {name: _everything[name] for name in _ACTIVATIONS.split()}


def dropout(input: Array, p: float = 0.5, training: bool = True, *, seed: int | None = None) -> Array:
    """Zeroes each element with probability `p`, and scales the rest to keep the mean. A seed repeats the choice."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: {p} is no probability")
    if not training:
        return input
    draws = _table.call("random", input.shape, seed=secrets.randbits(63) if seed is None else seed, device=input.device)
    return where(draws >= p, input / (1 - p) if p < 1 else input, 0)


def scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    dropout_p: float = 0.0,
    *args: Any,
    **keywords: Any,
) -> Array:
    """Attention, with PyTorch's parameters and Tenon's `window` and `align_to_end`. It has no dropout."""
    if dropout_p:
        raise NotImplementedError("scaled_dot_product_attention has no dropout in Python")
    return _table.call("scaled_dot_product_attention", query, key, value, attn_mask, 0.0, *args, **keywords)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _functions:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _functions[name]


def __dir__() -> list[str]:
    return [*_functions, "dropout"]
