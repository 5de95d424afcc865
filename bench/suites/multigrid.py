"""CG with multigrid beside CG with Jacobi, and a refresh beside fresh setups, in f64 on an OpenCL device.

Every call makes its matrix from values on the device, and sets its preconditioner up. The kernels of multigrid's setup
are listed on stderr, by their time.
"""

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import Array, Bench, Case
from harness.timing import Method

from suites.sparse import AMG, arrays_of, ones_image, solve_case

JACOBI = 2  # of tn_preconditioner_kind
STEPS = 30
WAYS = "Tenon, refreshing", "Tenon, with fresh preconditioners", "Tenon, with fresh matrices too"  # as in multigrid.c


def beside_jacobi(bench: Bench, name: str, a: Any, b: Array, *places: Array) -> Case:
    inputs = [*arrays_of(a, b), *places]
    contenders = [
        bench.tenon("multigrid", "solve", inputs, numbers=[kind], name=f"Tenon, with {label}", method=Method(5))
        for label, kind in (("AMG", AMG), ("Jacobi", JACOBI))
    ]
    return solve_case(f"{name}: setup and CG", contenders, a, b)


def time_steps(bench: Bench, name: str, first: Any, last: Any) -> Case:
    """The values move from one matrix's to the other's, and each solve starts from the last x."""
    b = np.ones(first.shape[0])
    inputs = [*arrays_of(first, b), last.data]
    contenders = [
        bench.tenon("multigrid", "steps", inputs, numbers=[way, STEPS], name=label, method=Method(1))
        for way, label in enumerate(WAYS)
    ]
    return solve_case(f"{name}: {STEPS} time steps", contenders, last, b)


def cases(bench: Bench) -> Iterator[Case]:
    if bench.on_host or not bench.module("scipy"):
        return
    matrices = importlib.import_module("models.matrices")
    side, beam = (128, (112, 55)) if bench.on_gpu else (72, (32, 16))
    a = matrices.diffusion(side)
    yield beside_jacobi(bench, f"diffusion {side}^3", a, ones_image(a))
    yield time_steps(bench, f"diffusion {side // 2}^3", *(matrices.diffusion(side // 2, seed=seed) for seed in (0, 1)))
    a, places = matrices.cantilever(*beam)
    weight = np.tile([0.0, 0.0, -1.0], len(places))
    yield beside_jacobi(bench, f"elasticity, {len(weight):,} unknowns", a, weight, places)
