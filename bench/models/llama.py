"""The reference for bench/llama.c. It reads a whole text at once, and holds one weight at a time."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import Array

from models.decoder import EPSILON, STRIDE, Sizes, frequencies_of


def last_logits(xp: Any, place: Callable[[Array], Any], sizes: Sizes, pool: Array, block: int, length: int) -> Any:
    """In f32. `xp` is NumPy or PyTorch, and `place` makes its arrays. Weights start at multiples of `block`."""
    head, starts = sizes.width // sizes.heads, itertools.count(0, STRIDE * block)
    values, gains = place(pool.astype(np.float32)), place((pool + 1).astype(np.float32))
    angles = np.outer(np.arange(length), frequencies_of(sizes))
    cosines, sines = (place(turn(angles).astype(np.float32)) for turn in (np.cos, np.sin))
    is_seen = place(np.tri(length, dtype=np.float32))

    def draw(source: Any, *shape: int) -> Any:
        first, count = next(starts) % len(pool), math.prod(shape)
        return xp.tile(source, ((first + count) // len(pool) + 1,))[first : first + count].reshape(shape)

    def linear(x: Any, lines: int) -> Any:
        return x @ draw(values, lines, x.shape[-1]).T

    def normalised(x: Any) -> Any:
        return x / xp.sqrt((x * x).mean(-1, keepdims=True) + EPSILON)

    def heads(x: Any, count: int) -> Any:
        """[key heads, the heads that share one, tokens, head width]"""
        return xp.moveaxis(linear(x, count * head).reshape(length, sizes.key_heads, -1, head), 0, 2)

    def rotated(x: Any) -> Any:
        first, second = x[..., : head // 2], x[..., head // 2 :]
        return xp.concatenate([first * cosines - second * sines, second * cosines + first * sines], -1)

    embedding, final_gain = draw(values, sizes.vocabulary, sizes.width), draw(gains, sizes.width)
    x = embedding[place(STRIDE * np.arange(length) % sizes.vocabulary)]
    for _ in range(sizes.layers):
        h = normalised(x) * draw(gains, sizes.width)
        query, key, value = (heads(h, count) for count in (sizes.heads, sizes.key_heads, sizes.key_heads))
        shares = xp.exp(rotated(query) @ rotated(key).swapaxes(2, 3) / math.sqrt(head)) * is_seen
        mixed = shares / shares.sum(-1, keepdims=True) @ value
        x = x + linear(xp.moveaxis(mixed, 2, 0).reshape(length, -1), sizes.width)
        h = normalised(x) * draw(gains, sizes.width)
        gate, up = linear(h, sizes.hidden), linear(h, sizes.hidden)
        x = x + linear(gate / (1 + xp.exp(-gate)) * up, sizes.width)
        next(starts), next(starts)  # of the KV cache
    return normalised(x[-1:]) * final_gain @ embedding.T
