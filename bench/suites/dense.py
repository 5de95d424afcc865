"""Dense factorisations in f32, of well-conditioned matrices. Both sides wait to learn whether a matrix was singular."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender

BATCH = 100_000


def run(linalg: Any, workload: str, *operands: Any) -> Any:
    result = getattr(linalg, workload)(*operands)
    return result[0] if workload == "lstsq" else abs(result[1]) if workload == "qr" else result


def case(bench: Bench, name: str, workload: str, inputs: Sequence[Array]) -> Case:
    def with_torch() -> Any:
        tensors = map(bench.to_torch, inputs)
        return bench.torch_peer("", functools.partial(run, bench.torch.linalg, workload, *tensors)).measure()

    def reference() -> Any:
        if bench.torch:
            return run(bench.torch.linalg, workload, *(bench.to_torch(array).double() for array in inputs))
        return run(np.linalg, workload, *(array.astype(np.float64) for array in inputs))

    contenders = [bench.tenon("dense", workload, inputs)]
    if bench.torch:
        contenders.append(Contender("PyTorch", with_torch, 1e-3 if workload == "svdvals" else None))
    else:
        contenders.append(bench.peer("NumPy", lambda: run(np.linalg, workload, *inputs)))
    return Case(name, contenders, reference, 1e-4)


def shifted(a: Array) -> Array:
    """Adds more to the diagonal than the norm of a matrix of standard normal values."""
    order = a.shape[-1]
    return np.asarray(a + np.eye(order, dtype=a.dtype) * (4 * order**0.5 + 4))


def symmetric(a: Array) -> Array:
    return np.asarray(np.tril(a) + np.tril(a, -1).swapaxes(-1, -2))


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.on_gpu and not bench.on_host:
        return
    for n in (3, 6, 16, 32):
        system = [np.flip(shifted(bench.random([BATCH, n, n])), -2).copy(), bench.random([BATCH, n, 1], 1)]
        yield case(bench, f"{BATCH} solves of order {n}", "solve", system)
    yield case(
        bench, f"eigenvalues, {BATCH // 10} of order 6", "eigvalsh", [symmetric(bench.random([BATCH // 10, 6, 6]))]
    )
    m, n = (16384, 4096) if bench.on_gpu else (8192, 512)
    yield case(bench, f"least squares, {m} x {n}", "lstsq", [bench.random([m, n]), bench.random([m, 1], 1)])
    if bench.on_gpu:
        a = bench.random([n, n])
        rows = np.random.default_rng(0).permutation(n)
        yield case(bench, f"Cholesky, order {n}", "cholesky", [shifted(symmetric(a))])
        yield case(bench, f"LU solve, order {n}", "solve", [shifted(a)[rows], bench.random([n, 1], 1)])
        yield case(bench, f"QR, order {n}", "qr", [shifted(a)])
        half = a[: n // 2, : n // 2].copy()
        yield case(bench, f"eigenvalues, order {n // 2}", "eigvalsh", [symmetric(half)])
        yield case(bench, f"singular values, order {n // 2}", "svdvals", [half])
