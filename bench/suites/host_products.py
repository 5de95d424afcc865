"""Matrix products on `host`. NumPy's wheels bring an OpenBLAS of their own, so the system's, which Tenon uses, is a
peer too, called as NumPy would call it."""

import ctypes
import ctypes.util
import functools
from collections.abc import Iterator

import numpy as np
from harness import Array, Bench, Case

ROW_MAJOR, AS_STORED = 101, 111
SIZES = [(2048, 2048, 2048), (1000, 1000, 1000), (128, 784, 256)]


def gemm(openblas: ctypes.CDLL, a: Array, b: Array) -> Array:
    (m, k), n = a.shape, b.shape[1]
    c = np.empty((m, n), a.dtype)
    single = a.dtype == np.float32
    function, scalar = (openblas.cblas_sgemm, ctypes.c_float) if single else (openblas.cblas_dgemm, ctypes.c_double)
    function(ROW_MAJOR, AS_STORED, AS_STORED, m, n, k, scalar(1), a.ctypes, k, b.ctypes, n, scalar(0), c.ctypes, n)
    return c


def product_case(bench: Bench, m: int, k: int, n: int, bits: int) -> Case:
    a, b = bench.random([m, k], 0, f"float{bits}"), bench.random([k, n], 1, f"float{bits}")
    openblas = ctypes.CDLL(ctypes.util.find_library("openblas"))
    contenders = [
        bench.tenon("products", "matmul", [a, b], numbers=[0, 0]),
        bench.peer("NumPy", lambda: a @ b),
        bench.peer("the same OpenBLAS", lambda: gemm(openblas, a, b)),
        *bench.torch_peers(lambda: functools.partial(bench.torch.mm, bench.to_torch(a), bench.to_torch(b))),
    ]
    name = f"{m}^3" if m == k == n else f"{m} x {k} x {n}"
    tolerance = 1e-5 if bits == 32 else 1e-13
    return Case(
        f"matmul, {name}, f{bits}", contenders, lambda: a.astype(np.float64) @ b, tolerance, flops=2 * m * k * n
    )


def cases(bench: Bench) -> Iterator[Case]:
    if bench.on_host:
        yield from (product_case(bench, *size, 32) for size in SIZES)
        yield product_case(bench, *SIZES[0], 64)
