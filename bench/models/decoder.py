"""The decoder of bench/decoder.c: in NumPy or PyTorch as a reference, and in PyTorch at its best as a peer."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from harness import Array, Bench
from harness.timing import Method

STRIDE = 7919  # between the tokens of the text, and between the places where weights start
POOL = 1_000_003  # a prime, so that no two rows of a weight are equal
EPSILON = 2.0**-23
SEVEN_CALLS = Method(samples=7, warm_seconds=0, limit_seconds=math.inf)  # after one that is checked, and one more


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    heads: int
    key_heads: int
    hidden: int
    vocabulary: int
    capacity: int  # of the KV cache


LLAMA_1B = Sizes(layers=16, width=2048, heads=32, key_heads=8, hidden=8192, vocabulary=128256, capacity=576)


def frequencies_of(sizes: Sizes) -> Array:
    half = sizes.width // sizes.heads // 2
    return np.power(500_000.0, -np.arange(half) / half)


def inputs_of(sizes: Sizes, dtype: Any) -> list[Array]:
    """The values that weights are drawn from, and the cosines and sines of each position."""
    angles = np.outer(np.arange(sizes.capacity), np.tile(frequencies_of(sizes), 2))
    pool = Bench.random([POOL]) / math.sqrt(sizes.width)
    return [array.astype(dtype) for array in (pool, np.cos(angles), np.sin(angles))]


class Decoder:
    """`xp` is NumPy or PyTorch, and `inputs` are its arrays. It computes in the type that `widen` gives.

    Weights start at multiples of `block`.
    """

    def __init__(
        self, xp: Any, sizes: Sizes, inputs: list[Any], widen: Callable[[Any], Any] = lambda x: x, block: int = 1
    ) -> None:
        self.xp, self.sizes, self.head = xp, sizes, sizes.width // sizes.heads
        self.cosines, self.sines = map(widen, inputs[1:])
        starts = itertools.count(0, STRIDE * block)

        def draw(*shape: int, mean: float = 0) -> Any:
            first, count = next(starts), math.prod(shape)
            repeated = xp.tile(inputs[0], ((first + count) // len(inputs[0]) + 1,))
            return widen(repeated[first : first + count] + mean).reshape(shape)

        width, narrow = sizes.width, sizes.key_heads * self.head
        self.embedding, self.norm = draw(sizes.vocabulary, width), draw(width, mean=1)
        self.layers = [
            SimpleNamespace(
                attention_norm=draw(width, mean=1),
                query=draw(width, width),
                key=draw(narrow, width),
                value=draw(narrow, width),
                output=draw(width, width),
                mlp_norm=draw(width, mean=1),
                gate=draw(sizes.hidden, width),
                up=draw(sizes.hidden, width),
                down=draw(width, sizes.hidden),
                keys=draw(sizes.key_heads, sizes.capacity, self.head),
                values=draw(sizes.key_heads, sizes.capacity, self.head),
            )
            for _ in range(sizes.layers)
        ]
        self.decoded = 0

    def normalised(self, x: Any, weight: Any) -> Any:
        return x / self.xp.sqrt((x * x).mean() + EPSILON) * weight

    def silu(self, x: Any) -> Any:
        return x / (1 + self.xp.exp(-x))

    def attention(self, query: Any, keys: Any, values: Any, position: Any) -> Any:
        """`query` is [key heads, the heads that share one, head width]."""
        weights = self.xp.exp(query @ keys[:, : position + 1].swapaxes(1, 2) / math.sqrt(self.head))
        return weights / weights.sum(-1, keepdims=True) @ values[:, : position + 1]

    def logits(self, token: Any, position: Any) -> Any:
        """`token` and `position` are numbers, or tensors of one element."""
        cosines, sines, half = self.cosines[position], self.sines[position], self.head // 2

        def heads_of(x: Any, weight: Any) -> Any:
            return (x @ weight.T).reshape(self.sizes.key_heads, -1, self.head)

        def rotated(x: Any) -> Any:
            return x * cosines + self.xp.concatenate([-x[..., half:], x[..., :half]], -1) * sines

        place = slice(position, position + 1) if isinstance(position, int) else position
        x = self.embedding[token].reshape(1, -1)
        for layer in self.layers:
            h = self.normalised(x, layer.attention_norm)
            layer.keys[:, place] = rotated(heads_of(h, layer.key))
            layer.values[:, place] = heads_of(h, layer.value)
            attended = self.attention(rotated(heads_of(h, layer.query)), layer.keys, layer.values, position)
            x = x + attended.reshape(1, -1) @ layer.output.T
            h = self.normalised(x, layer.mlp_norm)
            x = x + (self.silu(h @ layer.gate.T) * (h @ layer.up.T)) @ layer.down.T
        return self.normalised(x, self.norm) @ self.embedding.T

    def decode(self, tokens: int, first: int, growth: int, step: Callable[[int, int], Any] | None = None) -> Any:
        """Goes on with the text whose first token was at position `first`. It gives the last logits."""
        for count in range(self.decoded, self.decoded + tokens):
            logits = (step or self.logits)(STRIDE * count % self.sizes.vocabulary, first + growth * count)
            logits.argmax().item()
        self.decoded += tokens
        return logits


class TorchDecoder(Decoder):
    """With PyTorch's fused kernels. A position in a tensor masks the whole cache, as a CUDA graph needs."""

    mask: Any = None

    def normalised(self, x: Any, weight: Any) -> Any:
        return self.xp.nn.functional.rms_norm(x, weight.shape, weight, EPSILON)

    def silu(self, x: Any) -> Any:
        return self.xp.nn.functional.silu(x)

    def attention(self, query: Any, keys: Any, values: Any, position: Any) -> Any:
        if isinstance(position, int):
            keys, values = keys[:, : position + 1], values[:, : position + 1]
        return self.xp.nn.functional.scaled_dot_product_attention(query[None], keys[None], values[None], self.mask)

    def captured_step(self, bench: Bench, first: int) -> Callable[[int, int], Any]:
        torch, device = self.xp, self.norm.device
        token, position = torch.tensor([0], device=device), torch.tensor([first], device=device)
        places = torch.arange(self.sizes.capacity, device=device).reshape(1, 1, 1, -1)

        def masked() -> Any:
            self.mask = torch.where(places <= position, 0.0, -math.inf).to(self.norm.dtype)
            return self.logits(token, position)

        replay = bench.captured(masked)

        def step(new_token: int, new_position: int) -> Any:
            token.fill_(new_token)
            position.fill_(new_position)
            return replay()

        return step
