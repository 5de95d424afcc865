"""Work whose speed is that of a GPU's memory: element-wise chains, reductions, softmax, transposes, scans, sorts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from harness import Array, Bench, Case

COUNT = 1 << 26
ROWS, COLUMNS = 16384, 4096
HAVE_VENDOR_PATHS = ("sum", "dot", "argmax", "softmax")


def chain(xp: Any, x: Any, y: Any, z: Any) -> Any:
    if xp is np:
        return np.maximum(2 * x + y * z - 1, 0) / (1 + np.exp(-x))
    return xp.relu(2 * x + y * z - 1) * xp.sigmoid(x)


def softmax(xp: Any, x: Any) -> Any:
    if xp is np:
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    return xp.softmax(x, -1)


def transposed(xp: Any, x: Any) -> Any:
    return x.T if xp is np else x.T.contiguous()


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
    if workload in HAVE_VENDOR_PATHS:
        portable = {"TENON_VENDOR_PATHS": "0"}
        contenders.append(
            bench.tenon("memory", workload, inputs, numbers=[axis], name="Tenon, portable", environment=portable)
        )
    tensors: list[Any] = []

    def reference() -> Any:
        if not torch:
            return formula(np, *(array.astype(np.float64) for array in inputs))
        tensors.extend(bench.to_torch(array) for array in inputs)
        return formula(torch, *(tensor.double() for tensor in tensors))

    if torch:
        contenders.append(bench.torch_peer("PyTorch", lambda: formula(torch, *tensors)))
    if torch and compiled and bench.wants("torch.compile"):
        fused = torch.compile(formula, dynamic=False)
        contenders.append(bench.torch_peer("torch.compile", lambda: fused(torch, *tensors)))
    return Case(name, contenders, reference, tolerance, bytes=arrays * inputs[0].nbytes)


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.on_gpu:
        return
    x, y, z = (bench.random([COUNT], seed) for seed in range(3))
    # A mean other than 0 keeps sums from cancelling, which would leave only rounding to compare.
    x += 0.25
    y += 0.5
    matrix = x.reshape(ROWS, COLUMNS)

    yield case(bench, "-x, 2^26 f32", "negative", [x], lambda xp, a: -a, arrays=2, tolerance=0)
    yield case(bench, "relu(2x+yz-1) sigmoid(x), 2^26 f32", "chain", [x, y, z], chain, arrays=4, compiled=True)
    yield case(bench, "sum, 2^26 f32", "sum", [x], lambda xp, a: a.sum(), arrays=1)
    yield case(bench, "dot, 2^26 f32", "dot", [x, y], lambda xp, a, b: xp.dot(a, b), arrays=2)
    yield case(bench, "row sums, 16384 x 4096", "sum", [matrix], lambda xp, a: a.sum(1), arrays=1, axis=1)
    yield case(bench, "column sums, 16384 x 4096", "sum", [matrix], lambda xp, a: a.sum(0), arrays=1, axis=0)
    yield case(bench, "argmax, 2^26 f32", "argmax", [x], lambda xp, a: a.argmax(), arrays=1, tolerance=0)
    for length in (COLUMNS, 128, 50000):
        rows = matrix if length == COLUMNS else x[: COUNT // length * length].reshape(-1, length)
        yield case(bench, f"softmax, {len(rows)} x {length}", "softmax", [rows], softmax, arrays=2)
    yield case(bench, "transposed copy, 16384 x 4096", "transpose", [matrix], transposed, arrays=2, tolerance=0)
    yield case(bench, "cumulative sum, 2^26 f32", "cumsum", [x], lambda xp, a: a.cumsum(0), arrays=2)
    yield case(
        bench,
        "stable argsort, 2^26 f32",
        "argsort",
        [x],
        lambda xp, a: xp.argsort(a, stable=True),
        arrays=0,
        tolerance=0,
    )
