"""Attention, and attention with its gradient, beside PyTorch's fastest kernel."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement, fastest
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


@dataclass(frozen=True)
class Problem:
    heads: int
    length: int
    width: int
    dtype: DTypeLike = np.float32
    causal: bool = False
    key_heads: int = 0  # if given, each head has one query, as in decoding

    def name(self, gradient: bool) -> str:
        label = "f16" if self.dtype == np.float16 else "f32"
        if self.key_heads:
            heads = f"{self.heads} heads on {self.key_heads}"
            return f"attention of one query, {heads} of {self.length} x {self.width}, {label}"
        what = f"{'causal ' * self.causal}attention{' and its gradient' * gradient}"
        return f"{what}, {self.heads} heads of {self.length} x {self.width}, {label}"


def torch_peers(bench: Bench, call: Callable[[], Any], is_half: bool) -> list[Contender]:
    """On a GPU each is the faster of FlashAttention and cuDNN, which have no f32."""
    if not (bench.torch and bench.on_gpu and is_half):
        return bench.torch_peers(lambda: call)
    kernels = importlib.import_module("torch.nn.attention")
    choices = {"FlashAttention": kernels.SDPBackend.FLASH_ATTENTION, "cuDNN": kernels.SDPBackend.CUDNN_ATTENTION}

    def measure(peer: Contender, backend: object) -> Measurement:
        with kernels.sdpa_kernel(backend):
            return peer.measure()

    return [
        fastest(peer.name, {label: partial(measure, peer, backend) for label, backend in choices.items()})
        for peer in bench.torch_peers(lambda: call)
    ]


def attention_case(bench: Bench, p: Problem, gradient: bool) -> Case:
    torch, key_heads = bench.torch, p.key_heads or p.heads
    of_queries, of_keys = [1, p.heads, 1 if p.key_heads else p.length, p.width], [1, key_heads, p.length, p.width]
    shapes = of_queries, of_keys, of_keys, of_queries
    inputs: list[Array] = [bench.random(shape, seed, p.dtype) for seed, shape in enumerate(shapes)]
    tensors = cache(lambda: list(map(bench.to_torch, inputs)))

    def in_torch() -> Any:
        operands = [x.detach().requires_grad_(gradient) for x in tensors()[:3]]
        attend = torch.nn.functional.scaled_dot_product_attention
        output = attend(*operands, is_causal=p.causal, enable_gqa=key_heads < p.heads)
        if not gradient:
            return output
        of_query, of_key, of_value = torch.autograd.grad(output, operands, tensors()[3])
        return of_query + of_key + of_value

    def reference() -> Any:
        on_gpu = bool(torch and bench.on_gpu)
        xp, wide = (torch, [x.double() for x in tensors()]) if on_gpu else (np, list(map(np.float64, inputs)))
        heads = ([x[0, head * x.shape[1] // p.heads] for x in wide] for head in range(p.heads))
        return xp.stack([by_formula(xp, head, p.causal, gradient) for head in heads])[None]

    is_half = p.dtype == np.float16
    own = bench.tenon(
        "attention", "gradient" if gradient else "forward", inputs, numbers=[p.causal, key_heads < p.heads]
    )
    return Case(p.name(gradient), [own, *torch_peers(bench, in_torch, is_half)], reference, 3e-3 if is_half else 1e-5)


ON_GPU = [
    Problem(96, 1024, 64),
    Problem(96, 1024, 64, np.float16, causal=True),
    Problem(64, 1024, 128, np.float16, causal=True),
    Problem(16, 8192, 64, np.float16, causal=True),
    Problem(16, 8192, 128, np.float16, causal=True),
    Problem(32, 8192, 128, np.float16, key_heads=8),
    Problem(32, 8192, 128, np.float16, key_heads=32),
]
ELSEWHERE = [
    Problem(64, 128, 64),
    Problem(8, 1024, 64, causal=True),
    Problem(2, 2048, 128),
    Problem(9, 8192, 64, key_heads=3),
]


def cases(bench: Bench) -> Iterator[Case]:
    for problem in ON_GPU if bench.on_gpu else ELSEWHERE:
        yield attention_case(bench, problem, False)
        if not problem.key_heads:
            yield attention_case(bench, problem, True)
