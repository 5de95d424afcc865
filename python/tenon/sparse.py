"""Sparse matrices, linear solves and eigenvalues.

Matrices and preconditioners have `shape`, `dtype` and `matvec`, so SciPy's iterative methods accept them. Given one of
NumPy's arrays, they answer with one.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from . import _core
from ._core import Array
from ._creation import Place, asarray, result_type
from ._device import as_device, default_float
from ._dtypes import DType, complex64, float32

__all__ = ["EigenReport", "Matrix", "Preconditioner", "SolveReport", "eigen", "solve"]


class _Operator:
    shape: tuple[int, ...]
    dtype: DType
    device: Any
    _handle: object
    _apply: Callable[[object, Array], Array]

    def _operand(self, x: Any) -> Array:
        """In the operator's precision, and complex if either is."""
        is_complex = (x.dtype if isinstance(x, Array) else np.asarray(x).dtype).kind == "c"
        return asarray(x, result_type(self.dtype, 1j) if is_complex else self.dtype, device=self.device)

    def matvec(self, x: Any, /) -> Any:
        """The product with a vector, or with the columns of a matrix."""
        y = self._apply(self._handle, self._operand(x))
        return y if isinstance(x, Array) else np.asarray(y)

    matmat = __matmul__ = __call__ = matvec


class Matrix(_Operator):
    """A copy on a device of one of SciPy's sparse matrices or arrays. It never changes."""

    def __init__(self, matrix: Any, /, *, device: Place = None) -> None:
        if not hasattr(matrix, "tocoo"):
            raise TypeError(f"a sparse matrix is one of SciPy's, not {type(matrix)}; tenon.linalg takes dense ones")
        entries = matrix.tocoo()
        self.shape, self.device, self._apply = entries.shape, as_device(device), _core.sparse_matmul
        self.dtype = float32 if entries.dtype in (float32, complex64) else default_float(self.device)
        values = self._operand(entries.data)
        self.dtype = values.dtype
        rows, columns = (asarray(index, device=self.device) for index in (entries.row, entries.col))
        self._handle = _core.sparse_from_triplets(self.shape, rows, columns, values)

    @cached_property
    def T(self) -> "Matrix":
        """The transpose, which is made once."""
        transposed = copy.copy(self)
        transposed.shape, transposed._handle = self.shape[::-1], _core.sparse_transpose(self._handle)
        return transposed

    def rmatvec(self, x: Any, /) -> Any:
        """The product of the conjugate transpose with a vector, or with the columns of a matrix."""
        return np.conj(self.T.matvec(np.conj(x)))

    rmatmat = rmatvec


def _matrix(a: Any, beside: Any = None) -> Matrix:
    device = beside.device if isinstance(beside, Array | _Operator) else None
    return a if isinstance(a, Matrix) else Matrix(a, device=device)


class Preconditioner(_Operator):
    """An approximate inverse, set up once for many solves. `kind` is a name such as "amg", "ilu" or "jacobi"."""

    def __init__(self, a: Any, /, kind: str = "auto") -> None:
        matrix = _matrix(a)
        self.shape, self.dtype, self.device = matrix.shape, matrix.dtype, matrix.device
        self._handle, self._apply = _core.preconditioner_create(matrix._handle, kind), _core.preconditioner_apply


@dataclass(frozen=True)
class SolveReport:
    """What a solve did. `residual` is |b - A x| / |b|, recomputed from the x that was returned."""

    converged: bool
    outcome: str
    method: str
    preconditioner: str
    iterations: int
    residual: float
    setup_seconds: float
    solve_seconds: float
    message: str


def solve(
    a: Any,
    b: Any,
    /,
    *,
    method: str = "auto",
    preconditioner: str | Preconditioner = "auto",
    rtol: float | None = None,
    atol: float = 0.0,
    max_iterations: int = 20000,
    guess: Any = None,
    allow_unconverged: bool = False,
) -> tuple[Array, SolveReport]:
    """Solves A x = b for a Matrix or one of SciPy's. Falling short raises ConvergenceError, unless that is allowed.

    `rtol` is by default 1e-8 in double precision and 1e-5 in single.
    """
    if hasattr(a, "astype") and np.iscomplexobj(b):  # the library wants one type for both
        a = a.astype(np.result_type(a.dtype, 1j))
    matrix = _matrix(a, b)
    kind, ready = (preconditioner, None) if isinstance(preconditioner, str) else ("auto", preconditioner._handle)
    b = matrix._operand(b)
    start = None if guess is None else asarray(guess, b.dtype, device=b.device)
    x, report = _core.solve(
        matrix._handle,
        b,
        start,
        method,
        kind,
        ready,
        -1 if rtol is None else rtol,
        atol,
        max_iterations,
        allow_unconverged,
    )
    return x, SolveReport(*report)


@dataclass(frozen=True)
class EigenReport:
    """What a search for eigenvalues did. `residual` is the largest of the pairs'."""

    preconditioner: str
    iterations: int
    residual: float
    setup_seconds: float
    solve_seconds: float


def eigen(
    a: Any,
    count: int,
    /,
    *,
    mass: Any = None,
    highest: bool = False,
    preconditioner: str = "auto",
    rtol: float | None = None,
    max_iterations: int = 2000,
) -> tuple[Array, Array, EigenReport]:
    """The lowest or highest eigenvalues of A x = value M x for symmetric matrices, and their vectors as columns."""
    matrix = _matrix(a, mass)
    second = None if mass is None else _matrix(mass, matrix)._handle
    tolerance = -1 if rtol is None else rtol
    pairs, report = _core.eigen(matrix._handle, second, count, highest, preconditioner, tolerance, max_iterations)
    return *pairs, EigenReport(*report)
