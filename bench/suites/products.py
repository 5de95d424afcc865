"""Matrix products on an OpenCL device. A size is m x k x n; "a^T" means that a is stored transposed."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, clblast

# Of the result, against f64. The half types' limits are those of rounding it once.
TOLERANCES = {"f32": 1e-5, "f64": 1e-13, "f16": 5e-4, "bf16": 4e-3, "split": 2e-6, "tf32": 1e-3}
PORTABLE = {"TENON_VENDOR_PATHS": "0"}


@dataclass(frozen=True)
class Shape:
    m: int
    k: int
    n: int
    batch: tuple[int, ...] = ()
    transposed: tuple[bool, bool] = (False, False)

    def __str__(self) -> str:
        size = f"{self.m}^3" if self.m == self.k == self.n else f"{self.m} x {self.k} x {self.n}"
        marks = [f"{name}^T" for name, flag in zip("ab", self.transposed, strict=True) if flag]
        return " ".join([*(f"{count} of" for count in self.batch), size, *marks])

    def stored(self, side: int) -> tuple[int, ...]:
        matrix = (self.k, self.n) if side else (self.m, self.k)
        return self.batch + (matrix[::-1] if self.transposed[side] else matrix)


LARGE = Shape(4096, 4096, 4096)
AWKWARD = [
    *(Shape(1000, 1000, 1000, transposed=(a, b)) for a, b in itertools.product((False, True), repeat=2)),
    Shape(4097, 4097, 4097),
    Shape(128, 784, 256),
    Shape(1, 4096, 4096),
    Shape(64, 1 << 20, 64),
    Shape(64, 64, 1 << 20),
    Shape(64, 64, 64, batch=(512,)),
]


class Products:
    def __init__(self, bench: Bench, peer: clblast.Peer | None) -> None:
        self._bench, self._clblast, self._torch = bench, peer, bench.torch if bench.on_gpu else None
        self._inputs: dict[tuple[int, tuple[int, ...], str], Array] = {}

    def _input(self, side: int, shape: Shape, form: str) -> Array:
        """Values that the type holds exactly, so that the reference sees what the contenders do."""
        memory = form if form in ("f16", "bf16", "f64") else "f32"
        key = side, shape.stored(side), memory
        if key not in self._inputs:
            values = self._bench.random(key[1], side, {"f16": np.float16, "f64": np.float64}.get(memory, np.float32))
            if memory == "bf16":
                values = (values.view(np.uint32) & 0xFFFF0000).view(np.float32)
            self._inputs[key] = values
        return self._inputs[key]

    def _factors(self, shape: Shape, form: str) -> list[Any]:
        arrays = [self._input(side, shape, form) for side in range(2)]
        factors: list[Any] = [self._bench.to_torch(array) if self._torch else array for array in arrays]
        factors = [factor.bfloat16() if self._torch and form == "bf16" else factor for factor in factors]
        return [x.swapaxes(-1, -2) if flag else x for x, flag in zip(factors, shape.transposed, strict=True)]

    def case(self, shape: Shape, form: str, mean: str = "") -> Case:
        """`form` is a type, or a precision of f32."""
        bench, torch = self._bench, self._torch
        arrays = [self._input(side, shape, form) for side in range(2)]
        factors: list[Any] = []

        def reference() -> Any:
            factors.extend(self._factors(shape, form))
            a, b = (factor.double() if torch else factor.astype(np.float64) for factor in factors)
            if torch:
                torch.backends.cuda.matmul.allow_tf32 = form == "tf32"
            return a @ b

        tenon = functools.partial(bench.tenon, "products", "matmul", arrays, numbers=shape.transposed)
        is_precision = form in ("split", "tf32")
        contenders: list[Contender] = [tenon(precision=form) if is_precision else tenon(cast=form)]
        # A peer may add the parts of a long f16 sum in f16, or not cut a long f32 sum into parts at all.
        loose = 10 * TOLERANCES[form]
        if torch:
            contenders.append(bench.torch_peer("cuBLAS", lambda: factors[0] @ factors[1], tolerance=loose))
        if form == "f32":
            contenders.append(tenon(name="Tenon, portable", environment=PORTABLE))
        if form == "f32" and self._clblast:
            contenders.append(replace(self._clblast.product(arrays[0], arrays[1], shape.transposed), tolerance=loose))
        flops = 2 * math.prod([*shape.batch, shape.m, shape.k, shape.n])
        return Case(f"{shape}, {form}", contenders, reference, TOLERANCES[form], flops=flops, mean=mean)


def cases(bench: Bench) -> Iterator[Case]:
    if bench.on_host:
        return
    with clblast.opened(bench) as peer:
        products = Products(bench, peer)
        if not bench.on_gpu:
            yield products.case(AWKWARD[0], "f32")
            return
        for form in ("f32", "split", "tf32", "f16", "bf16", "f64"):
            yield products.case(LARGE, form)
        for form, shape in itertools.product(("f32", "f16"), AWKWARD):
            yield products.case(shape, form, mean=f"awkward products, {form}")
