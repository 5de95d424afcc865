"""The standard's linear algebra, and `norm`, `lstsq` and the rest of Tenon's. Factorisations run at the call."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from numpy.linalg import LinAlgError

from . import _statistics as over
from . import _table
from ._core import Array, call, call_many
from ._creation import asarray, eye
from ._dtypes import DType
from ._elementwise import isfinite, matmul, where
from ._views import matrix_transpose

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class Eigh(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QR(NamedTuple):
    Q: Array
    R: Array


class Slogdet(NamedTuple):
    sign: Array
    logabsdet: Array


class SVD(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def tensordot(x1: Array, x2: Array, /, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    """Contracts pairs of axes."""
    return call("tensordot", x1, x2, axes)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The inner products along an axis, with `x1` conjugated."""
    return call("vecdot", x1, x2, axis=axis)


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross products along an axis of size 3."""
    return call("cross", x1, x2, axis=axis)


def outer(x1: Array, x2: Array, /) -> Array:
    """The outer product of two vectors."""
    return call("outer", x1, x2)


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A diagonal of each matrix."""
    return call("diagonal", x, offset, -2, -1)


def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """The sum of a diagonal of each matrix."""
    return over.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def solve(x1: Array, x2: Array, /) -> Array:
    """The x with `x1 @ x == x2`. A matrix that is singular to working precision raises LinAlgError."""
    return call("solve", x1, x2)


def inv(x: Array, /) -> Array:
    """The inverse."""
    return call("inv", x)


def _with_nans(name: str, x: Array, *options: Any) -> list[Array]:
    """Results that are NaN for each matrix that is not finite, as in NumPy. The library refuses such a matrix."""
    try:
        return list(call_many(name, x, *options))
    except LinAlgError:
        x = asarray(x)
        is_finite = over.all(isfinite(x), axis=(-2, -1))
        if over.all(is_finite):
            raise
    finite = where(is_finite[..., None, None], x, eye(*x.shape[-2:], dtype=x.dtype, device=x.device))
    results = call_many(name, finite, *options)
    return [where(is_finite[..., *[None] * (y.ndim - is_finite.ndim)], y, math.nan) for y in results]


def det(x: Array, /) -> Array:
    """The determinant."""
    return _with_nans("det", x)[0]


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The triangular factor of a positive definite matrix."""
    return call("cholesky", x, upper=upper)


def eigh(x: Array, /) -> Eigh:
    """The rising eigenvalues of a Hermitian matrix, and its eigenvectors as columns."""
    return Eigh(*call_many("eigh", x))


def eigvalsh(x: Array, /) -> Array:
    """The rising eigenvalues of a symmetric or Hermitian matrix."""
    return call("eigvalsh", x)


def qr(x: Array, /, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """An orthonormal and an upper triangular factor. A complete Q is square."""
    q, r = _with_nans("qr", x, mode)
    return QR(q, call("triu", r))


def svd(x: Array, /, full_matrices: bool = True) -> SVD:
    """The singular value decomposition, with falling values."""
    return SVD(*call_many("svd", x, full_matrices))


def svdvals(x: Array, /) -> Array:
    """The falling singular values."""
    return call("svdvals", x)


def slogdet(x: Array, /) -> Slogdet:
    """The sign of the determinant, and the logarithm of its magnitude, which does not overflow."""
    return Slogdet(*_with_nans("slogdet", x))


def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """The number of singular values above `rtol` times the largest."""
    return call("matrix_rank", x, rtol=rtol)


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """The pseudoinverse, from the singular values above `rtol` times the largest."""
    return call("pinv", x, rtol=rtol)


def matrix_power(x: Array, n: int, /) -> Array:
    """A square matrix to an integer power, by repeated squaring."""
    return call("matrix_power", x, n)


def vector_norm(
    x: Array, /, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The norm of any order along some axes, or all."""
    return call("vector_norm", x, axis=axis, keepdims=keepdims, ord=ord)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro") -> Array:
    """The Frobenius or nuclear norm of each matrix, or that of order 1, 2 or infinity, or their negatives."""
    return call("matrix_norm", x, keepdims=keepdims, ord=ord)


__getattr__, __dir__ = _table.complete(globals(), "linear algebra", also="norm")
