"""Attention, and attention with its gradient, beside PyTorch's fastest kernel."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement, fastest

TOLERANCES = {"f32": 1e-5, "f16": 3e-3, "bf16": 2e-2}


def by_formula(xp: Any, arrays: list[Any], seen: Any, gradient: bool) -> Any:
    """One head, in NumPy or PyTorch."""
    query, key, value, cotangent = arrays
    scale = query.shape[-1] ** -0.5
    scores = query @ key.T * scale
    shares = xp.exp(scores - scores.max()) * seen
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
    dtype: str = "f32"
    causal: bool = False
    key_heads: int = 0  # if given, each head has one query, as in decoding
    window: int = 0
    masked: bool = False  # by booleans, one for each query and key
    trains: bool = True  # whether the gradient is measured too

    def name(self, gradient: bool) -> str:
        if self.key_heads:
            heads = f"{self.heads} heads on {self.key_heads}"
            return f"attention of one query, {heads} of {self.length} x {self.width}, {self.dtype}"
        what = f"{'causal ' * self.causal}{'masked ' * self.masked}attention{' and its gradient' * gradient}"
        window = f", window of {self.window}" * bool(self.window)
        return f"{what}, {self.heads} heads of {self.length} x {self.width}{window}, {self.dtype}"

    def seen(self) -> Array:
        """Which keys each query sees."""
        seen: Array = np.ones((1 if self.key_heads else self.length, self.length), bool)
        if self.masked:
            seen = np.random.default_rng(0).random(seen.shape) < 0.8
        seen = np.tril(seen) if self.causal else seen
        return np.triu(seen, 1 - self.window) if self.window else seen


def torch_peers(bench: Bench, call: Callable[[], Any], p: Problem) -> list[Contender]:
    """On a GPU, for 16 bits, each is the faster of cuDNN and FlashAttention, or with a mask its forerunner."""
    if not (bench.torch and bench.on_gpu) or p.dtype == "f32":
        return bench.torch_peers(lambda: call)
    kernels = importlib.import_module("torch.nn.attention")
    choices = {"cuDNN": kernels.SDPBackend.CUDNN_ATTENTION} if p.width % 8 == 0 else {}
    if p.masked or p.window:
        choices["memory-efficient"] = kernels.SDPBackend.EFFICIENT_ATTENTION
    else:
        choices["FlashAttention"] = kernels.SDPBackend.FLASH_ATTENTION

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
    shapes, stored = (of_queries, of_keys, of_keys, of_queries), np.float16 if p.dtype == "f16" else np.float32
    inputs: list[Array] = [bench.random(shape, seed, stored) for seed, shape in enumerate(shapes)]
    tensors = cache(lambda: [x.bfloat16() if p.dtype == "bf16" else x for x in map(bench.to_torch, inputs)])
    mask = cache(lambda: bench.to_torch(p.seen()) if p.masked or p.window else None)

    def in_torch() -> Any:
        operands = [x.detach().requires_grad_(gradient) for x in tensors()[:3]]
        attend = torch.nn.functional.scaled_dot_product_attention
        output = attend(*operands, mask(), is_causal=p.causal and not p.window, enable_gqa=key_heads < p.heads)
        if not gradient:
            return output
        of_query, of_key, of_value = torch.autograd.grad(output, operands, tensors()[3])
        return of_query + of_key + of_value

    def reference() -> Any:
        on_gpu = bool(torch and bench.on_gpu)
        xp, wide = (torch, [x.double() for x in tensors()]) if on_gpu else (np, list(map(np.float64, inputs)))
        seen = bench.to_torch(p.seen()) if on_gpu else p.seen()
        heads = ([x[0, head * x.shape[1] // p.heads] for x in wide] for head in range(p.heads))
        return xp.stack([by_formula(xp, head, seen, gradient) for head in heads])[None]

    own = bench.tenon(
        "attention",
        "gradient" if gradient else "forward",
        [*inputs, p.seen()] if p.masked else inputs,
        numbers=[p.causal, key_heads < p.heads, p.window],
        cast=p.dtype,
    )
    return Case(p.name(gradient), [own, *torch_peers(bench, in_torch, p)], reference, TOLERANCES[p.dtype])


ON_GPU = [
    Problem(96, 1024, 64),
    Problem(96, 197, 64, trains=False),
    Problem(6, 1500, 64, trains=False),
    Problem(96, 1024, 64, "f16", causal=True),
    Problem(64, 1024, 128, "f16", causal=True),
    Problem(16, 8192, 64, "f16", causal=True),
    Problem(16, 8192, 128, "f16", causal=True),
    Problem(96, 1024, 64, "bf16", causal=True),
    Problem(96, 1024, 64, "f16", masked=True),
    Problem(16, 4096, 64, "f16", causal=True, window=1024, trains=False),
    Problem(96, 1024, 100, "f16", causal=True, trains=False),
    Problem(32, 8192, 128, "f16", key_heads=8),
    Problem(32, 8192, 128, "f16", key_heads=32),
    Problem(32, 500, 64, "f16", key_heads=8),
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
        if problem.trains and not problem.key_heads:
            yield attention_case(bench, problem, True)
