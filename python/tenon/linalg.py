"""The standard's linear algebra. Factorisations run at the call, through LAPACK on the host."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from numpy.linalg import LinAlgError

from . import _elementwise as each
from . import _statistics as over
from ._core import Array
from ._creation import astype, eye, floats, zeros
from ._dtypes import DType, finfo
from ._manipulation import broadcast_to, concat, where
from ._table import call, call_many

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


def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product, `x1 @ x2`."""
    return call("matmul", x1, x2)


def matrix_transpose(x: Array, /) -> Array:
    """Swaps the last two axes."""
    return x.mT


def tensordot(x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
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
    return call("solve", floats(x1), floats(x2))


def inv(x: Array, /) -> Array:
    """The inverse."""
    return call("inv", floats(x))


def det(x: Array, /) -> Array:
    """The determinant."""
    return call("det", floats(x))


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The triangular factor of a positive definite matrix."""
    return call("cholesky", floats(x).mT).mT if upper else call("cholesky", floats(x))


def eigh(x: Array, /) -> Eigh:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    return Eigh(*call_many("eigh", floats(x)))


def eigvalsh(x: Array, /) -> Array:
    """The rising eigenvalues of a symmetric matrix."""
    return call("eigvalsh", floats(x))


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """An orthonormal and an upper triangular factor. A complete Q is square."""
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: there is no mode {mode!r}")
    x = floats(x)
    if mode == "reduced" or x.ndim < 2 or x.shape[-2] <= x.shape[-1]:
        return QR(*call_many("qr", x))
    *batch, rows, columns = x.shape
    q, r = qr(concat([x, zeros((*batch, rows, rows - columns), dtype=x.dtype, device=x.device)], axis=-1))
    return QR(q, r[..., :columns])


def _completed(basis: Array) -> Array:
    """Orthonormal columns, and as many more as make the matrix square."""
    rows, columns = basis.shape[-2:]
    return basis if rows == columns else concat([basis, qr(basis, mode="complete").Q[..., columns:]], axis=-1)


def svd(x: Array, /, *, full_matrices: bool = True) -> SVD:
    """The singular value decomposition, with falling values."""
    u, s, vh = call_many("svd", floats(x), False)
    return SVD(_completed(u), s, _completed(vh.mT).mT) if full_matrices else SVD(u, s, vh)


def svdvals(x: Array, /) -> Array:
    """The falling singular values."""
    return call("svdvals", floats(x))


def slogdet(x: Array, /) -> Slogdet:
    """The sign of the determinant, and the logarithm of its magnitude, which does not overflow."""
    if x.ndim < 2 or x.shape[-2] != x.shape[-1]:
        raise LinAlgError(f"slogdet: a matrix of shape {x.shape} is not square")
    q, r = qr(x)
    pivots = diagonal(r)
    sign = each.sign(det(q)) * over.prod(each.sign(pivots), axis=-1)
    sizes = each.abs(pivots)
    logarithm = over.sum(each.log(sizes), axis=-1)
    # Rounding in QR hides a zero pivot that LU meets exactly. But LU's determinant is also zero where it underflows.
    limits = finfo(r)
    has_tiny_pivot = over.any(sizes <= limits.eps * x.shape[-1] * matrix_norm(r)[..., None], axis=-1)
    is_singular = (sign == 0) | (has_tiny_pivot & (det(x) == 0) & (logarithm > math.log(limits.smallest_normal)))
    return Slogdet(where(is_singular, 0, sign), where(is_singular, -math.inf, logarithm))


def _significant(values: Array, shape: tuple[int, ...], rtol: float | Array | None) -> Array:
    """Which singular values of a matrix of `shape` do not count as zero."""
    if rtol is None:
        rtol = max(shape[-2:]) * finfo(values).eps
    return values > values[..., :1] * (rtol[..., None] if isinstance(rtol, Array) else rtol)


def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """The number of singular values above `rtol` times the largest."""
    return over.count_nonzero(_significant(svdvals(x), x.shape, rtol), axis=-1)


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """The pseudoinverse, from the singular values above `rtol` times the largest."""
    u, s, vh = svd(x, full_matrices=False)
    return (vh.mT * where(_significant(s, x.shape, rtol), 1 / s, 0)[..., None, :]) @ u.mT


def matrix_power(x: Array, n: int, /) -> Array:
    """A square matrix to an integer power, by repeated squaring."""
    if x.ndim < 2 or x.shape[-2] != x.shape[-1]:
        raise LinAlgError(f"matrix_power: a matrix of shape {x.shape} is not square")
    if n < 0:
        return matrix_power(inv(x), -n)
    if n < 2:
        return x[...] if n else broadcast_to(eye(x.shape[-1], dtype=x.dtype, device=x.device), x.shape)
    even = matrix_power(x @ x, n // 2)
    return even @ x if n % 2 else even


def vector_norm(
    x: Array, /, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The norm of any order along some axes, or all."""
    x = floats(x)
    if ord in (1, 2, math.inf):
        return call("vector_norm", x, axis=axis, keepdims=keepdims, ord=ord)
    sizes = each.abs(x)
    if ord == -math.inf:
        return over.min(sizes, axis=axis, keepdims=keepdims)
    if ord == 0:
        return astype(over.count_nonzero(sizes, axis=axis, keepdims=keepdims), sizes.dtype)
    return over.sum(sizes**ord, axis=axis, keepdims=keepdims) ** (1 / ord)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro") -> Array:
    """The Frobenius or nuclear norm of each matrix, or that of order 1, 2 or infinity, or their negatives."""
    if ord == "fro":
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord == "nuc":
        norm = over.sum(svdvals(x), axis=-1)
    elif ord in (1, -1, 2, -2, math.inf, -math.inf):
        sizes = svdvals(x) if abs(ord) == 2 else vector_norm(x, axis=-2 if abs(ord) == 1 else -1, ord=1)
        norm = (over.max if ord > 0 else over.min)(sizes, axis=-1)
    else:
        raise ValueError(f"matrix_norm: there is no order {ord!r}")
    return norm[..., None, None] if keepdims else norm
