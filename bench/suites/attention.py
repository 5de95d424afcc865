"""Attention, and attention with its gradient, beside PyTorch's own choice of kernel."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from harness import Array, Bench, Case
from numpy.typing import DTypeLike


def by_formula(xp: Any, arrays: list[Any], causal: bool, gradient: bool) -> Any:
    """One head, in NumPy or PyTorch."""
    query, key, value, cotangent = arrays
    scale = query.shape[-1] ** -0.5
    scores = query @ key.T * scale
    shares = xp.exp(scores - scores.max())
    shares = xp.tril(shares) if causal else shares
    shares = shares / shares.sum(1)[:, None]
    if not gradient:
        return shares @ value
    slopes = cotangent @ value.T
    slopes = shares * (slopes - (shares * slopes).sum(1)[:, None]) * scale
    return slopes @ key + slopes.T @ query + shares.T @ cotangent


def attention_case(bench: Bench, shape: tuple[int, int, int], dtype: DTypeLike, causal: bool, gradient: bool) -> Case:
    torch = bench.torch
    inputs: list[Array] = [bench.random([1, *shape], seed, dtype) for seed in range(4)]
    tensors = cache(lambda: [bench.to_torch(x).requires_grad_(gradient) for x in inputs])

    def in_torch() -> Any:
        *operands, cotangent = tensors()
        output = torch.nn.functional.scaled_dot_product_attention(*operands, is_causal=causal)
        if not gradient:
            return output
        of_query, of_key, of_value = torch.autograd.grad(output, operands, cotangent)
        return of_query + of_key + of_value

    def reference() -> Any:
        on_gpu = bool(torch and bench.on_gpu)
        xp, wide = (torch, [x.detach().double() for x in tensors()]) if on_gpu else (np, list(map(np.float64, inputs)))
        return xp.stack([by_formula(xp, [x[0, h] for x in wide], causal, gradient) for h in range(shape[0])])[None]

    contenders = [bench.tenon("attention", "gradient" if gradient else "forward", inputs, numbers=[causal])]
    if torch:
        contenders.append(bench.torch_peer("PyTorch", in_torch))
    heads, length, width = shape
    label = "f16" if dtype == np.float16 else "f32"
    name = (
        f"{'causal ' * causal}attention{' and its gradient' * gradient}, {heads} heads of {length} x {width}, {label}"
    )
    return Case(name, contenders, reference, 3e-3 if label == "f16" else 1e-5)


def cases(bench: Bench) -> Iterator[Case]:
    problems: list[tuple[tuple[int, int, int], DTypeLike, bool]] = (
        [((96, 1024, 64), np.float32, False), ((96, 1024, 64), np.float16, True), ((16, 4096, 128), np.float16, True)]
        if bench.on_gpu
        else [
            ((64, 128, 64), np.float32, False),
            ((8, 1024, 64), np.float32, True),
            ((2, 2048, 128), np.float32, False),
        ]
    )
    for shape, dtype, causal in problems:
        for gradient in (False, True):
            yield attention_case(bench, shape, dtype, causal, gradient)
