"""Whole programs, written once against the array API standard: the Python package beside NumPy, or CuPy on a GPU."""

import importlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender

Program = Callable[..., Any]  # of a namespace and its arrays
STEPS = 10
TINY_CALLS = 1000


def k_means(xp: Any, points: Any, names: Any) -> Any:
    centres = points[: names.shape[0], :]
    ones = xp.ones_like(points[:, 0])  # to count by a product, since CuPy is very slow to sum a few long columns
    for _ in range(STEPS):
        distances = xp.sum(centres**2, axis=1) - 2 * (points @ centres.T)
        members = xp.asarray(xp.argmin(distances, axis=1)[:, None] == names, dtype=points.dtype)
        centres = (members.T @ points) / (ones @ members)[:, None]
    return centres


def heat(xp: Any, start: Any) -> Any:
    u = 1 * start  # a copy
    for _ in range(STEPS):
        u[1:-1, 1:-1] += 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return u


def black_scholes(xp: Any, spot: Any, strike: Any, years: Any) -> Any:
    def normal_cdf(d: Any) -> Any:  # Abramowitz and Stegun 26.2.17, since the standard has no erf
        k = 1 / (1 + 0.2316419 * xp.abs(d))
        series = 1.330274429 * k
        for coefficient in -1.821255978, 1.781477937, -0.356563782, 0.31938153:
            series = (series + coefficient) * k
        tail = xp.exp(-0.5 * d * d) * series / math.sqrt(2 * math.pi)
        return xp.where(d > 0, 1 - tail, tail)

    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d = (xp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    return spot * normal_cdf(d) - strike * xp.exp(-rate * years) * normal_cdf(d - spread)


def n_body(xp: Any, places: Any, masses: Any) -> Any:
    """The change of the velocities in one step. `places` has a row for each coordinate."""
    apart = [places[axis, None, :] - places[axis, :, None] for axis in range(3)]
    squares = apart[0] ** 2 + apart[1] ** 2 + apart[2] ** 2 + 0.01
    pull = masses / (squares * xp.sqrt(squares))
    return 0.01 * xp.stack([xp.sum(pull * along, axis=1) for along in apart])


def allen_cahn(xp: Any, u: Any, k: Any) -> Any:
    """Semi-implicit spectral steps on a periodic square, whose wave numbers are `k`."""
    n = u.shape[0]
    damping = 1 / (1 + 1e-4 * (k[:, None] ** 2 + k[: n // 2 + 1] ** 2))
    for _ in range(STEPS):
        u = xp.fft.irfftn(damping * xp.fft.rfftn(u + 0.1 * (u - u * u * u)), s=(n, n), axes=(0, 1))
    return u


def tiny_additions(xp: Any, x: Any) -> Any:
    total = x
    for _ in range(TINY_CALLS):
        total = total + x
    return total


def contenders(bench: Bench, program: Program, inputs: Sequence[Array]) -> Iterator[Contender]:
    tenon = importlib.import_module("tenon")
    ours = [tenon.asarray(x, device=bench.device["spec"]) for x in inputs]

    def run() -> Any:
        result = program(tenon, *ours)
        tenon.compute(result)
        return result

    yield bench.peer("Tenon", run)
    if bench.on_host:
        yield bench.peer("NumPy", lambda: program(np, *inputs))
    elif cupy := bench.module("cupy"):
        theirs = [cupy.asarray(x) for x in inputs]
        yield bench.peer("CuPy", lambda: program(cupy, *theirs), wait=cupy.cuda.Device().synchronize)


def case(bench: Bench, name: str, program: Program, *inputs: Array, **options: Any) -> Case:
    def reference() -> Any:
        return program(np, *(x.astype(np.float64) for x in inputs))

    return Case(name, list(contenders(bench, program, inputs)), reference, 1e-4, **options)


def cases(bench: Bench) -> Iterator[Case]:
    sys.path.insert(0, str(bench.build / "python"))
    if not (bench.on_gpu or bench.on_host) or not bench.module("tenon"):
        return
    side, bodies = (4096, 8192) if bench.on_gpu else (1024, 2048)
    count, mean = side * side, "array API programs"
    clusters = np.tile(4 * bench.random([16, 32]), (count // 256, 1)) + bench.random([count // 16, 32], 1) / 4
    yield case(bench, f"k-means, {count // 16} x 32", k_means, clusters, np.arange(16), mean=mean)
    yield case(bench, f"heat stencil, {side} x {side}", heat, bench.random([side, side]), mean=mean)
    options = (1 + abs(bench.random([count], seed)) for seed in range(3))
    yield case(bench, f"Black-Scholes, {count}", black_scholes, *options, mean=mean)
    yield case(
        bench, f"n-body step, {bodies}", n_body, bench.random([3, bodies]), abs(bench.random([bodies], 1)), mean=mean
    )
    field, waves = bench.random([side, side]) / 4, np.fft.fftfreq(side, 1 / side).astype(np.float32)
    yield case(bench, f"spectral solver, {side} x {side}", allen_cahn, field, waves, mean=mean)
    yield case(bench, "one addition of 8 elements", tiny_additions, bench.random([8]), items=TINY_CALLS)
