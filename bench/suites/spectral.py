"""Fourier transforms and complex matmuls. On a GPU, PyTorch stands for cuFFT and cuBLAS, which it calls."""

import functools
import importlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from harness import Array, Bench, Case

# A shape, how many of its last axes are transformed, and the type.
ON_GPU = [
    ((16384, 1024), 1, "complex64"),
    ((1 << 24,), 1, "complex64"),
    ((1024, 10007), 1, "complex64"),
    ((256, 256, 256), 3, "complex64"),
    ((16384, 1024), 1, "float32"),
    ((8192, 1000), 1, "complex128"),
]
ON_HOST = [
    ((2048, 1024), 1, "complex64"),
    ((1 << 20,), 1, "complex64"),
    ((64, 10007), 1, "complex64"),
    ((128, 128, 128), 3, "complex64"),
    ((2048, 1024), 1, "float32"),
    ((1024, 1000), 1, "complex128"),
]


def signal(bench: Bench, shape: Sequence[int], kind: str, seed: int = 0) -> Array:
    if np.dtype(kind).kind != "c":
        return bench.random(shape, seed, kind)
    return bench.random([*shape, 2], seed, np.finfo(kind).dtype).view(kind)[..., 0]


def transform_case(bench: Bench, shape: Sequence[int], count: int, kind: str) -> Case:
    x, axes = signal(bench, shape, kind), tuple(range(-count, 0))
    name, wide = ("fftn", "complex128") if x.dtype.kind == "c" else ("rfftn", "float64")
    contenders = [bench.tenon("spectral", name, [x], numbers=[count])]
    if bench.on_host and bench.module("scipy"):
        transform = getattr(importlib.import_module("scipy.fft"), name)
        contenders.append(bench.peer("SciPy", lambda: transform(x, axes=axes, workers=bench.device["units"])))
    contenders += bench.torch_peers(
        lambda: functools.partial(getattr(bench.torch.fft, name), bench.to_torch(x), dim=axes),
        "cuFFT" if bench.on_gpu else "PyTorch",
    )

    def reference() -> Any:
        if bench.on_gpu and bench.torch:
            return getattr(bench.torch.fft, name)(bench.to_torch(x).to(getattr(bench.torch, wide)), dim=axes)
        return getattr(np.fft, name)(x.astype(wide), axes=axes)

    label = f"{name[:-1]}{count if count > 1 else ''}, {' x '.join(map(str, shape))}, {kind}"
    return Case(label, contenders, reference, 10 * float(np.finfo(kind).eps), bytes=2 * x.nbytes, mean="FFT")


def matmul_case(bench: Bench, order: int) -> Case:
    a, b = (signal(bench, [order, order], "complex64", seed) for seed in range(2))
    contenders = [bench.tenon("spectral", "matmul", [a, b])]
    if bench.on_host:
        contenders.append(bench.peer("NumPy", lambda: a @ b))
    contenders += bench.torch_peers(
        lambda: functools.partial(bench.torch.mm, bench.to_torch(a), bench.to_torch(b)),
        "cuBLAS" if bench.on_gpu else "PyTorch",
    )

    def reference() -> Any:
        if bench.on_gpu and bench.torch:
            return bench.to_torch(a).cdouble() @ bench.to_torch(b).cdouble()
        return a.astype(np.complex128) @ b

    return Case(f"matmul, {order}^3, complex64", contenders, reference, 1e-5, flops=8 * order**3)


def cases(bench: Bench) -> Iterator[Case]:
    if bench.on_gpu or bench.on_host:
        yield from (transform_case(bench, *case) for case in (ON_GPU if bench.on_gpu else ON_HOST))
        yield matmul_case(bench, 4096 if bench.on_gpu else 1024)
