"""Matrix products on an OpenCL device. A size is m x k x n; "a^T" means that a is stored transposed."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement, clblast, native

# Of the result, against f64. The half types' limits are those of rounding it once.
TOLERANCES = {"f32": 1e-5, "f64": 1e-13, "f16": 5e-4, "bf16": 4e-3, "split": 2e-6, "tf32": 1e-3}
CUBLAS_FORMS = ("f32", "tf32", "f16", "bf16", "f64")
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
        self._cublas = native.load(bench, "cuBLAS")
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

    def _reference(self, shape: Shape, arrays: list[Array]) -> Any:
        wide = [self._bench.to_torch(array).double() if self._torch else array.astype(np.float64) for array in arrays]
        a, b = (x.swapaxes(-1, -2) if flag else x for x, flag in zip(wide, shape.transposed, strict=True))
        return a @ b

    @staticmethod
    def _with_cublas(cublas: native.Library, shape: Shape, form: str, arrays: list[Array]) -> Measurement:
        if form == "bf16":  # NumPy lacks the type, so it travels as the upper halves of f32's bits
            arrays = [(array.view(np.uint32) >> 16).astype(np.uint16) for array in arrays]
        which = CUBLAS_FORMS.index("f32" if form == "split" else form)
        numbers = [math.prod(shape.batch), shape.m, shape.k, shape.n, *shape.transposed, which]
        measured = cublas.measure(arrays, numbers, np.empty((*shape.batch, shape.m, shape.n), arrays[0].dtype))
        if form == "bf16":
            return replace(measured, result=(measured.result.astype(np.uint32) << 16).view(np.float32))
        return replace(measured, note="f32" if form == "split" else "")

    def case(self, shape: Shape, form: str, mean: str = "") -> Case:
        """`form` is a type, or a precision of f32."""
        bench = self._bench
        arrays = [self._input(side, shape, form) for side in range(2)]
        tenon = functools.partial(bench.tenon, "products", "matmul", arrays, numbers=shape.transposed)
        is_precision = form in ("split", "tf32")
        contenders: list[Contender] = [tenon(precision=form) if is_precision else tenon(cast=form)]
        # A peer may add the parts of a long f16 sum in f16, or not cut a long f32 sum into parts at all.
        loose = 10 * TOLERANCES[form]
        if self._cublas:
            measure = functools.partial(self._with_cublas, self._cublas, shape, form, arrays)
            contenders.append(Contender("cuBLAS", measure, loose))
        if form == "f32":
            contenders.append(tenon(name="Tenon, portable", environment=PORTABLE))
        if form == "f32" and self._clblast:
            contenders.append(replace(self._clblast.product(arrays[0], arrays[1], shape.transposed), tolerance=loose))
        flops = 2 * math.prod([*shape.batch, shape.m, shape.k, shape.n])
        reference = functools.partial(self._reference, shape, arrays)
        return Case(f"matmul, {shape}, {form}", contenders, reference, TOLERANCES[form], flops=flops, mean=mean)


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
            yield products.case(shape, form, mean=f"matmul, mean of ten awkward shapes, {form}")
