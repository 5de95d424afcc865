"""Work whose speed is that of memory: element-wise chains, reductions, softmax, transposes, scans, sorts."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from harness import Array, Bench, Case

COLUMNS = 4096
HAVE_VENDOR_PATHS = ("sum", "dot", "argmax", "softmax")
NUMEXPR_CHAIN = "maximum(2 * x + y * z - 1, 0) / (1 + exp(-x))"  # needs numexpr 2.13


def chain(xp: Any, x: Any, y: Any, z: Any) -> Any:
    if xp is np:
        return np.maximum(2 * x + y * z - 1, 0) / (1 + np.exp(-x))
    return xp.relu(2 * x + y * z - 1) * xp.sigmoid(x)


def softmax(xp: Any, x: Any) -> Any:
    if xp is np:
        powers = np.exp(x - x.max(-1, keepdims=True))
        return np.divide(powers, powers.sum(-1, keepdims=True), out=powers)
    return xp.softmax(x, -1)


def transposed(xp: Any, x: Any) -> Any:
    return np.ascontiguousarray(x.T) if xp is np else x.T.contiguous()


def argsort(xp: Any, x: Any) -> Any:
    return xp.argsort(x, stable=True)


def case(
    bench: Bench,
    name: str,
    workload: str,
    inputs: Sequence[Array],
    formula: Callable[..., Any],
    *,
    arrays: int,
    axis: int = -1,
    tolerance: float = 1e-5,
    compiled: bool = False,
) -> Case:
    """`formula` takes NumPy or PyTorch and then the inputs. `arrays` of an input's size must be read or written."""
    torch = bench.torch
    contenders = [bench.tenon("memory", workload, inputs, numbers=[axis])]
    if bench.on_gpu and workload in HAVE_VENDOR_PATHS:
        portable = {"TENON_VENDOR_PATHS": "0"}
        contenders.append(
            bench.tenon("memory", workload, inputs, numbers=[axis], name="Tenon, portable", environment=portable)
        )
    tensors = cache(lambda: [bench.to_torch(array) for array in inputs])

    def reference() -> Any:
        if torch and bench.on_gpu:
            return formula(torch, *(tensor.double() for tensor in tensors()))
        return formula(np, *(array.astype(np.float64) for array in inputs))

    if bench.on_host:
        # NumPy adds the rows of a matrix, and the terms of a dot product, one after another.
        contenders.append(bench.peer("NumPy", lambda: formula(np, *inputs), tolerance=100 * tolerance))
    if bench.on_host and formula is chain and (numexpr := bench.module("numexpr")):
        numexpr.set_num_threads(bench.device["units"])
        names = dict(zip("xyz", inputs, strict=True))
        contenders.append(bench.peer("numexpr", lambda: numexpr.evaluate(NUMEXPR_CHAIN, names)))
    if torch:
        contenders.append(bench.torch_peer("PyTorch", lambda: formula(torch, *tensors())))
    if torch and compiled and bench.runs("torch.compile"):
        fused = torch.compile(formula, dynamic=False)
        contenders.append(bench.torch_peer("torch.compile", lambda: fused(torch, *tensors())))
    return Case(name, contenders, reference, tolerance, bytes=arrays * inputs[0].nbytes)


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.on_gpu and not bench.on_host:
        return
    power = 26 if bench.on_gpu else 24
    x, y, z = (bench.random([1 << power], seed) for seed in range(3))
    # A mean other than 0 keeps sums from cancelling, which would leave only rounding to compare.
    x += 0.25
    y += 0.5
    matrix = x.reshape(-1, COLUMNS)
    line, sides = f"2^{power} f32", f"{len(matrix)} x {COLUMNS}"

    yield case(bench, f"-x, {line}", "negative", [x], lambda xp, a: -a, arrays=2, tolerance=0)
    yield case(bench, f"relu(2x+yz-1) sigmoid(x), {line}", "chain", [x, y, z], chain, arrays=4, compiled=True)
    yield case(bench, f"sum, {line}", "sum", [x], lambda xp, a: a.sum(), arrays=1)
    yield case(bench, f"dot, {line}", "dot", [x, y], lambda xp, a, b: xp.dot(a, b), arrays=2)
    yield case(bench, f"row sums, {sides}", "sum", [matrix], lambda xp, a: a.sum(1), arrays=1, axis=1)
    yield case(bench, f"column sums, {sides}", "sum", [matrix], lambda xp, a: a.sum(0), arrays=1, axis=0)
    yield case(bench, f"argmax, {line}", "argmax", [x], lambda xp, a: a.argmax(), arrays=1, tolerance=0)
    for length in (COLUMNS, 128, 50000):
        rows = matrix if length == COLUMNS else x[: len(x) // length * length].reshape(-1, length)
        yield case(bench, f"softmax, {len(rows)} x {length}", "softmax", [rows], softmax, arrays=2, compiled=True)
    yield case(
        bench, f"transposed copy, {sides}", "transpose", [matrix], transposed, arrays=2, tolerance=0, compiled=True
    )
    if bench.on_gpu:
        yield case(bench, f"cumulative sum, {line}", "cumsum", [x], lambda xp, a: a.cumsum(0), arrays=2)
        yield case(bench, f"stable argsort, {line}", "argsort", [x], argsort, arrays=0, tolerance=0)
