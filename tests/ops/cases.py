"""The table of cases, by topic. Each serves values over types, views and edge values, and gradients of two orders.

A group is some expressions over the same operands. An operand's shape is one character for each axis: a digit is that
size, a capital is drawn from 2 up, and a small letter may also be 0 or 1. "N:km" is indices of shape km into an axis
of N, "N!" is a permutation, "+n" is small counts, and "?mn" is a mask.
"""

from dataclasses import dataclass

from binding import TYPES
from reference import FLOATS

NUMBERS = TYPES[1:]
INTEGERS = TYPES[1:9]
BITS = TYPES[:9]
SIGNED = [*TYPES[1:5], *FLOATS]

# How close a float must be: the same bits, a few last places, or a few last places of a sum of terms near 1.
EXACT, ULPS, SUMMED = "exact", "ulps", "summed"

# Which floats are fair operands: finite ones, also NaN and infinities, or also the largest and the smallest.
FINITE, SPECIAL, EXTREME = 1, 2, 3


@dataclass
class Group:
    texts: list
    shapes: dict
    types: list
    result: str  # a type; "same"; "real" or "total", for that of a mean or a sum; or one of those for each result
    accuracy: str
    smooth: tuple | None  # the range of operands in which to check gradients
    edges: int


GROUPS = []


def group(texts, types=TYPES, result="same", accuracy=EXACT, smooth=(-2, 2), edges=None, **shapes):
    edges = edges or (SPECIAL if accuracy == SUMMED else EXTREME)
    GROUPS.append(Group([t.strip() for t in texts.split(";")], shapes, types, result, accuracy, smooth, edges))


def calls(names, arguments):
    return ";".join(f"{name}({arguments})" for name in names.split())


def unary(names, *arguments, **keywords):
    group(calls(names, "x"), *arguments, **keywords, x="mL")


def binary(names, *arguments, **keywords):
    group(calls(names, "x, y"), *arguments, **keywords, x="mL", y="L")


# Element-wise.
binary("add mul multiply")
binary("sub subtract floor_divide", NUMBERS)
binary("remainder mod fmod", NUMBERS)
binary("maximum minimum", accuracy=ULPS)  # which of two zeros they give is left open
binary("fmax fmin", accuracy=ULPS)
binary("pow power", NUMBERS, accuracy=ULPS, smooth=(0.2, 2))
binary("div divide true_divide atan2 arctan2 hypot", result="real", accuracy=ULPS, smooth=(0.2, 2))
binary("logaddexp", result="real", accuracy=SUMMED, edges=EXTREME)
binary("copysign", result="real")
binary("nextafter", ["f32", "f64"])
binary("equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor", result="bool")
binary("bitwise_and bitwise_or bitwise_xor", BITS)
binary("bitwise_left_shift bitwise_right_shift left_shift right_shift", INTEGERS)
unary("abs absolute floor ceil trunc copy")
unary("negative positive sign square relu round rint around", NUMBERS)
unary("fabs", result="real")
unary("real imag conj conjugate")
unary("angle", result="real", accuracy=ULPS, smooth=None)
unary("exp2 deg2rad radians rad2deg degrees", result="real", accuracy=ULPS)
group("nan_to_num(x); nan_to_num(x, nan=2, posinf=3)", ["i8", "f32", "f64"], x="mL")
unary("detach", smooth=None)
unary("isnan isinf isfinite logical_not signbit", result="bool")
unary("bitwise_invert invert bitwise_not", BITS)
unary("reciprocal sqrt rsqrt cbrt log log1p log2 log10", result="real", accuracy=ULPS, smooth=(0.2, 3))
unary("exp expm1 sin cos sinh cosh tanh asinh arcsinh atan arctan erf erfc sigmoid", result="real", accuracy=ULPS)
unary("tan asin arcsin acos arccos atanh arctanh", result="real", accuracy=ULPS, smooth=(-0.8, 0.8))
unary("acosh arccosh", result="real", accuracy=ULPS, smooth=(1.2, 3))
unary("leaky_relu elu selu gelu silu softplus softsign gaussian", result="real", accuracy=SUMMED)
group("leaky_relu(x, 0.2); elu(x, alpha=0.5); gelu(x, approximate='tanh')", result="real", accuracy=SUMMED, x="mn")
group("x + 3; 3 - x; x * 2; x ** 2; x // 3; x % 3; -x; +x", NUMBERS, x="mn")
group("x / 4; 0.5 * x; x ** 1.5; 2.0 ** x", result="real", accuracy=ULPS, smooth=(0.2, 2), edges=SPECIAL, x="MN")
group("x < y; x <= 1; x > y; x >= 1; x == y; x != 1", result="bool", x="mn", y="m1")
group("x < 2.5; -1.5 >= x; x == 3.0; x != 0.5; x > -inf; x <= nan; 1e30 > x", INTEGERS, "bool", x="mL")
group("x == 2147483647.0; x < 2147483646.5; x >= 4294967295.0; -2147483647.5 > x", INTEGERS, "bool", x="mL")
group("x & y; x | 1; x ^ y; ~x; x << 2; x >> 2", INTEGERS, x="mn", y="m1")
group("where(c, x, y); where(x, y, x)", c="?mn", x="m1", y="n")
group("where(c, x, 1)", NUMBERS, c="?mn", x="n")
group("clip(x, y, z); clip(x, None, z); clip(x, min=y); clamp(x, max=z)", accuracy=ULPS, x="mn", y="n", z="m1")
group("round(x, 1); round(x * 50, -1)", ["f64"], accuracy=SUMMED, x="mn")

# Creation.
group("zeros_like(x); ones_like(x); full_like(x, 1); full(x.shape, 1, x.dtype)", smooth=None, x="mn")
group("empty(x.shape, x.dtype); empty_like(x)", smooth=None, x="mn")
group("zeros(x.shape, x.dtype); ones(3, dtype=x.dtype); identity(len(x), x.dtype)", smooth=None, x="mn")
group("eye(3, 4, 1, x.dtype); eye(4, k=-2, dtype=x.dtype); eye(2, 0, dtype=x.dtype)", smooth=None, x="")
group("arange(5, dtype=x.dtype); arange(90, 3, -7, x.dtype); arange(4, 2, dtype=x.dtype)", NUMBERS, smooth=None, x="")
group("arange(-1, 1, 0.3, x.dtype); linspace(-1, 2, 7, dtype=x.dtype)", FLOATS, "same", SUMMED, None, x="")
group("linspace(0, 1, 4, False, dtype=x.dtype); linspace(3, 4, 1, dtype=x.dtype)", FLOATS, smooth=None, x="")
group("one_hot(k, 3, dtype=x.dtype)", smooth=None, k="+mn", x="")
group("array([x, y]); asarray(x); array([[x], [y]])", x="mn", y="mn")
group("astype(x, x.dtype)", x="mn")

# Shapes.
group("reshape(x, (-1, 2)); x.reshape(2, 3, x.shape[1]); ravel(x); flatten(x); x.T; x.mT", x="2n3")
group("transpose(x); transpose(x, (1, -1, 0)); permute_dims(x, (2, 0, 1)); permute(x, (0, 2, 1))", x="kmn")
group("swapaxes(x, 0, -1); moveaxis(x, 0, 2); moveaxis(x, -1, 1); matrix_transpose(x)", x="kmn")
group("squeeze(x); squeeze(x, 1); expand_dims(x, (0, -1)); broadcast_to(x, (2, len(x), 3, 4))", x="m14")
group("flip(x); flip(x, 1); roll(x, 2); roll(x, -7, 1); roll(x, (1, 2), (0, -1))", x="mn")
group("tile(x, 2); tile(x, (2, 1, 3)); tile(x, (0, 2)); repeat(x, 3); repeat(x, 2, 0); repeat(x, 0, -1)", x="mn")
group("flipud(x); fliplr(x); append(x, x[:1], 0); append(x, x.T)", x="mn")
group("item(x)", x="11")
group("array(shape(x)); array(ndim(x)); array(size(x))", result="i64", x="mn")
group("repeat(x, k, 1)", x="mn", k="+n")
group("pad(x, 1); pad(x, ((0, 2), (3, 0)), constant_values=True)", x="mn")
group("pad(x, (4, 9), 'edge'); pad(x, 9, 'reflect'); pad(x, (0, 9), 'symmetric'); pad(x, (9, 2), 'wrap')", x="1MN")
group("pad(x, (1, 0), 'edge'); pad(x, 1, 'reflect'); pad(x, (2, 1), 'symmetric'); pad(x, (2, 1), 'wrap')", x="3N")
group("concat((x, y, x)); concatenate([x.T, y.T], -1); concat((x, y), axis=None); vstack((x, y))", x="mn", y="kn")
group("stack((x, y)); stack([x, y, x], axis=-1); hstack((x, y)); hstack((x[0], y[1]))", x="Mn", y="Mn")
group("column_stack((x, y)); cat((x, unsqueeze(y, 1)), dim=1)", x="mn", y="m")
group("meshgrid(x, y); meshgrid(x, y, x, indexing='ij'); meshgrid(x)", smooth=None, x="m", y="n")
group("stack(meshgrid(x, y))", x="m", y="n")
group("split(x, 3, 1); split(x, (1, 4, 2, 9), axis=-1)", x="m6")
group("tril(x); tril(x, -1); triu(x); triu(x, 2); off_diagonal(x)", x="kmn")
group("diagonal(x); diagonal(x, 1, -1, 0); diagonal(x, -2, 1, 2); diagonal(x, 99)", x="kmn")
group("diag(x); diag(x, -2); diag_nd(x, 1); diag_nd(x, 3)", x="n")
group("diag(x, 1); diag_embed(x); diag_embed(x, 1)", x="mn")
group("symmetric(x, 'lower'); symmetric(x, 'upper')", x="knn")

# Indexing.
group("x[1]; x[-1, 1:]; x[::-1, ::2]; x[..., -2:-9:-1]; x[None, :, None, 1]; x[5:2]; x[-99:99, 0, ...]", x="MNk")
group("x[i]; x[:, j]; x[i, j]; x[i, :, 1]; x[1, None, j]; x[i[:, None], j, ::-1]", x="MN3", i="M:k", j="N:k")
group("x[..., [2, 0, 2]]; x[[[0], [1]], [1, 0]]; x[[]]; x[True]", x="MN3")
group("x[c]; x[:, d]; x[c[:, 0]]; x[1, d]", x="MNk", c="?MN", d="?Nk")
group("take(x, i, 1); take(x, i); take(x, 1, axis=0)", x="MN", i="N:km")
group("take_along_axis(x, i, 1); take_along_axis(x[:1], i, -1); take_along_axis(x, i[:1], 1)", x="MN", i="N:Mk")
group("scatter(x, 1, i, y); put_along_axis(x, i, y, 1); scatter(x, -1, i[0], y[0])", x="MN", i="N:Mk", y="Mk")
group("scatter_add(x, 1, i, y); scatter_add(x, 1, i[0, :, 0], y)", accuracy=SUMMED, x="MN2", i="N:Mk2", y="Mk2")
for kinds, reductions in [(NUMBERS, "amax amin"), (["i32", *FLOATS], "sum"), (FLOATS, "mean")]:
    for name in reductions.split():
        group(
            f"scatter_reduce(x, 1, i, y, '{name}'); scatter_reduce(x, -2, i[0, :, 0], y, '{name}', include_self=False)",
            kinds,
            accuracy=SUMMED,
            x="MN2",
            i="N:Mk2",
            y="Mk2",
        )
group(
    "searchsorted(sort(x), y); searchsorted(sort(x), y, 'right'); searchsorted(sort(x), x)", result="i64", x="L", y="mn"
)
group("searchsorted(x, y, sorter=argsort(x))", result="i64", x="L", y="m")
group("searchsorted(sort(x), 1); searchsorted(sort(x), 0.5, side='right')", result="i64", x="m")
group("isin(x, y); isin(x, x[:1], invert=True)", result="bool", x="mL", y="kn")
group("apply_permutation(x, p, 1); undo_permutation(x, p, -1)", x="mN", p="N!")
group("update_slice(x, s_[1], y); update_slice(x, s_[::-2, ...], y); update_slice(x, s_[1:], x[:-1])", x="Mn", y="n")
group("update_slice(x, s_[:, i], y); update_slice(x, s_[1:, i], y[0])", x="MN", i="N:k", y="Mk")
group("as_strided(x, (3, 4), (5, 3), 1); as_strided(x * x, (2, 3, 2), (0, -7, 1), 20); as_strided(x, (), ())", x="46")
group("as_strided(x.T, (5, 3), (2, 2)); as_strided(x, (0, 2), (99, 1), -5)", x="46")
group("as_strided_scatter(x, y, (3, 2), (-2, 7), 5); as_strided_scatter(x.T, y, (2,), (13,))", x="46", y="2")
group("update_slice(x, c, y); update_slice(x, c[:, 0], y); update_slice(x, c, x[c][::-1])", x="MN", c="?MN", y="")
group("nonzero(x); where(x); argwhere(x); flatnonzero(x)", result="i64", x="kmn")

# Reductions.
for axes in ["", ", 0", ", axis=-1, keepdims=True", ", (0, 2)"]:
    group(calls("sum", "x" + axes), result="total", accuracy=SUMMED, x="kmL")
    group(calls("prod", "x" + axes), result="total", accuracy=SUMMED, smooth=(0.5, 1.5), x="3m2")
    group(calls("mean var std", "x" + axes), result="real", accuracy=SUMMED, x="KML")
    group(calls("logsumexp", "x" + axes), FLOATS, accuracy=SUMMED, x="KML")
    group(calls("min max amin amax", "x" + axes), accuracy=ULPS, x="KML")
    group(calls("argmin argmax", "x" + axes), result="i64", x="KML")
    group(calls("any all", "x" + axes), result="bool", x="kmn")
    group(calls("count_nonzero", "x" + axes), result="i64", x="kmn")
group("sum(x, ()); trace(x); trace(x, -1, 2, 1); sum(off_diagonal(x), -1)", result="total", accuracy=SUMMED, x="kmn")
group("mean(x); logsumexp(x, 0); var(x, 0); std(x, 1)", result="real", accuracy=SUMMED, smooth=None, x="03")
group("min(x, 1); max(x, 1, keepdims=True)", x="03")
group("var(x, 1, ddof=1); std(x, correction=1)", result="real", accuracy=SUMMED, x="MN")
group("argmax_abs(x); argmax_abs(x, 0)", result="i64", x="ML")
group("vector_norm(x); vector_norm(x, axis=0, ord=1); vector_norm(x, axis=1, ord=inf)", TYPES, "real", SUMMED, x="mL")
group("; ".join(f"vector_norm(x, axis=1, ord={p})" for p in ["0", "3", "-1", "-inf"]), FLOATS, "real", SUMMED, x="mL")
group("norm(x); norm(x, 1); norm(x, inf); norm(x, 'fro'); norm(x, 2, 1, True)", TYPES, "real", SUMMED, x="MN")
group(
    "cumsum(x); cumsum(x, 0); cumulative_sum(x, axis=-1, include_initial=True)", result="total", accuracy=SUMMED, x="mL"
)
group("cumprod(x, 0); cumulative_prod(x, axis=1, include_initial=True)", result="total", accuracy=SUMMED, x="m4")
group("sort(x); sort(x, 0); sort(x, None); sort(x, descending=True)", x="mL")
group("argsort(x); argsort(x, 0, descending=True)", result="i64", x="mL")
group("topk(x, 2); topk(x, 1); top_k(x, 2, 0, largest=False)", result="same i64", x="ML")
group("softmax(x); softmax(x, axis=0); log_softmax(x); log_softmax(x, 1)", FLOATS, accuracy=SUMMED, x="kmL")

# Statistics.
group("nansum(x); nansum(x, 0)", result="total", accuracy=SUMMED, x="mL")
group("nanmean(x); nanmean(x, 0, keepdims=True)", FLOATS, accuracy=SUMMED, x="ML")
group("nanmin(x); nanmin(x, 0); nanmax(x, 0); nanmax(x, -1, keepdims=True)", accuracy=ULPS, x="2L")
group("median(x); median(x, 0); median(x, -1, keepdims=True); median(x, keepdims=True)", TYPES, "real", SUMMED, x="ML")
group("median(x, (0, -1)); median(x, (2, 1), keepdims=True)", TYPES, "real", SUMMED, x="KMN")
group(
    "quantile(x, 0.3); percentile(x, [0, 25, 50, 100], 1)", ["f16", "f32", "f64"], "real", SUMMED, edges=FINITE, x="ML"
)
group("nanvar(x); nanstd(x, 1, ddof=1, keepdims=True)", TYPES, "real", SUMMED, x="ML")
group("ptp(x); ptp(x, 0, keepdims=True)", NUMBERS, accuracy=ULPS, x="ML")
group("unique(x); unique(x, return_counts=True)", result="same i64", accuracy=ULPS, x="mL")
group(
    "unique(x, True, True, True); unique(x, True, True, True, equal_nan=False)",
    result="same i64 i64 i64",
    accuracy=ULPS,
    x="mL",
)
group("bincount(k); bincount(k, minlength=5)", ["i8"], "i64", k="+L", x="")
group("bincount(k, x, 2)", FLOATS, accuracy=SUMMED, k="+m", x="m")
group("histogram(x, [-2, 0, 1, 1, 3]); histogram(x, arange(-8, 9))", NUMBERS, "i64", x="mL")
group(
    "histogram(x); histogram(x, 4, (-1, 1)); histogram(x[:1, :1], 3)", ["f64"], "i64 same", SUMMED, edges=FINITE, x="mL"
)
group("histogram(y, [-9, 0, 1, 9], weights=x)[0] + 0 * sum(y)", ["f64"], accuracy=SUMMED, edges=FINITE, x="L", y="L")
group("histogram_bin_edges(x, 4)", ["f32", "f64"], accuracy=SUMMED, smooth=None, edges=FINITE, x="L")
group("cov(x); cov(x[0], bias=True); cov(x.T, y, False, ddof=0)", FLOATS, accuracy=SUMMED, edges=FINITE, x="ML", y="L")
group(
    "interp(x, sort(y), z); interp(x, sort(y), z, -3, 4); interp(x, y[:1], z[:1])",
    FLOATS,
    "real",
    SUMMED,
    edges=FINITE,
    x="mn",
    y="L",
    z="L",
)
group("array_equal(x, x); array_equal(x, x, True); array_equal(x, x.T); array_equal(x, x[::-1])", result="bool", x="mn")
group("diff(x); diff(x, axis=0); diff(x, 0); diff(x, 99); diff(x, prepend=x, append=x[:, :1])", x="mn")
group("diff(x, 2)", ["i8", "f64"], x="mn")
group(
    "isclose(x, y, 0.25, 0.125); isclose(x, 1); allclose(x, x); allclose(x, x, equal_nan=True)",
    ["f32", "f64"],
    "bool",
    x="mL",
    y="L",
)

# Products.
group("x @ y; matmul(y.T, x.T); dot(x, y); tensordot(x, y, 1)", accuracy=SUMMED, x="mL", y="Ln")
group("x @ v; v @ x.mT; v @ v; dot(v, v); x @ y; y.T @ x.mT", accuracy=SUMMED, x="bmk", v="k", y="kn")
group("x @ y; dot(x, y); x @ y[:1]", accuracy=SUMMED, x="b1mk", y="Ckn")
group("integer_matmul(x, y); integer_matmul(x[0, 0], y)", ["i8", "u8"], "i32", x="2ML", y="Ln")
group("inner(x, y); vdot(x, x.T); vecdot(x, y); vecdot(x.T, y, axis=0)", accuracy=SUMMED, x="mk", y="k")
group("cross(x, y); cross(x.T, y, axis=0)", NUMBERS, accuracy=SUMMED, x="km3", y="3")
group("kron(x, y); kron(y, x[None])", NUMBERS, accuracy=SUMMED, x="mn", y="k2")
group("outer(x, y); tensordot(x, y, 0)", accuracy=SUMMED, x="mn", y="K")
group("tensordot(x, y, ((2, 0), (0, 1))); tensordot(x, x, 3)", accuracy=SUMMED, x="kmn", y="nkb")
group("axpby(2, x, 3, y)", NUMBERS, accuracy=SUMMED, x="mn", y="n")
group("axpby(0.5, x, -1, y)", result="real", accuracy=SUMMED, edges=SPECIAL, x="mn", y="n")
group("gemm(2, x, y, -3, c); gemm(1, y, x, trans_a=True, trans_b=True)", SIGNED, accuracy=SUMMED, x="mk", y="kn", c="n")
group("einsum('ij,jk->ik', x, y); einsum('ij,jk', x, y); einsum('ji,ji->j', x, x)", accuracy=SUMMED, x="mk", y="kn")
group("einsum('ii', x); einsum('ii->i', x); einsum('ba', x)", accuracy=SUMMED, x="nn")
group("einsum('b...ij,...jk->...kib', x, y); einsum('...j,j...', x, y[0])", accuracy=SUMMED, x="b1mk", y="Ck1")
# Whether infinities make NaN depends on which pair is multiplied first.
group("einsum('ij,kk->ji', x, x); dot(x, x[0, 0]); inner(x, x[0, 0])", accuracy=SUMMED, edges=FINITE, x="NN")
group(
    "einsum('ij,kl,jk->li', x, z, y); einsum('ij,jk,kl->', x, y, z)",
    accuracy=SUMMED,
    edges=FINITE,
    x="MK",
    y="KN",
    z="N2",
)

# Linear algebra, on matrices that are far from singular. Factors whose signs are open are multiplied together again.
DEFINITE = "(x @ x.T / 40 + eye(len(x), dtype=x.dtype))"
for texts, smooth in [
    ("solve(A, y); inv(A); det(A); cholesky(A); lstsq(A[:, 1:], y)[0]", (-2, 2)),
    ("solve_triangular(A, y); solve_triangular(A, y, lower=True)", (-2, 2)),
    ("eigvalsh(A); (eigh(A)[1] * eigh(A)[0]) @ eigh(A)[1].T; qr(A)[0] @ qr(A)[1]; abs(qr(A)[1])", (-2, 2)),
    ("svdvals(A); svd(A)[1]; svd(A, compute_uv=False)", (-2, 2)),
    ("(svd(A[1:], False)[0] * svdvals(A[1:])) @ svd(A[1:], False)[2]", (-2, 2)),
    (
        "slogdet(-A)[1]; pinv(A[1:]); pinv(A[:, 1:]); matrix_power(A, 5); matrix_power(A, -2); matrix_power(A, 0)",
        (-2, 2),
    ),
]:
    group(texts.replace("A", DEFINITE), ["f32", "f64"], "same", SUMMED, smooth, FINITE, x="NN", y="N")
SPREAD = "(x[0] / 8 + diag(arange(1, x.shape[-1] + 1, dtype=x.dtype)))"  # values far apart, so that vectors are smooth
for texts in [
    "qr(A[1:])[0] ** 2; qr(A[:, 1:])[0] ** 2; qr(A[1:])[1] ** 2; eigh(A + A.T)[1] ** 2 / 4",
    "svd(A[:, 1:], False)[0] ** 2 / 4; svd(A[1:], False)[2] ** 2 / 4; svd(A)[0] ** 2 / 4",
]:
    group(texts.replace("A", SPREAD), ["f64"], "same", SUMMED, edges=FINITE, x="2NN")
group(
    "; ".join(f"matrix_norm(x, ord={order})" for order in ["1", "-1", "2", "-2", "-inf", "'fro'", "'nuc'"])
    + "; norm(x, 2, (2, 0), True)",
    ["f32", "f64"],
    accuracy=SUMMED,
    edges=FINITE,
    x="KMN",
)
group(
    "slogdet(x + 9 * eye(len(x), dtype=x.dtype)[::-1])[0]; slogdet(0 * x)", ["f64"], smooth=None, edges=FINITE, x="NN"
)
group("matrix_rank(x); matrix_rank(x[:, :1] @ x[:1]); matrix_rank(0 * x)", ["f64"], "i64", edges=FINITE, x="MN")
