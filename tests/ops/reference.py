"""What an expression means: NumPy's namespace, SciPy's special functions, and definitions of what both lack."""

import functools

import numpy as np
from binding import HOLDERS
from scipy import linalg, special

FLOATS = ["f16", "bf16", "f32", "f64"]
# Bits of the significand, and the exponent that frexp gives the least normal number.
FORMATS = {"f16": (11, -13), "bf16": (8, -125), "f32": (24, -125), "f64": (53, -1021)}


def convert(values, kind):
    """Tenon's cast: one rounding into a float, saturation from a float into an integer, and else NumPy's."""
    values, holder = np.asarray(values), HOLDERS[kind]
    if kind in FLOATS:
        digits, least = FORMATS[kind]
        wide = values.astype(np.longdouble)
        step = np.maximum(np.frexp(wide)[1], least) - digits
        return np.asarray(np.ldexp(np.rint(np.ldexp(wide, -step)), step)).astype(holder)
    if values.dtype.kind == "f" and kind != "bool":
        limits = np.iinfo(holder)
        whole = [
            0 if np.isnan(x) else int(min(max(float(x), limits.min), limits.max))  # Python compares these exactly
            for x in values.ravel()
        ]
        return np.array(whole, dtype=holder).reshape(values.shape)
    return values.astype(holder)


def promote(a, b):
    if a == b or (a in FLOATS) != (b in FLOATS):
        return a if a in FLOATS else b
    if a in FLOATS:
        return "f64" if "f64" in (a, b) else "f32"
    result = np.promote_types(HOLDERS[a], HOLDERS[b])
    return f"{result.kind}{8 * result.itemsize}"


def power(a, b):
    """NumPy refuses an integer to a negative power, which Tenon truncates."""
    if np.result_type(a, b).kind != "i":
        return np.power(a, b)
    return np.where((b < 0) & (a != 1) & (a != -1), 0, np.power(a, np.where(b < 0, b & 1, b)))


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def log_softmax(x, axis=-1):
    """A row that is all -inf stays so."""
    largest = np.max(x, axis, keepdims=True, initial=-np.inf)
    shifted = x - largest
    return np.where(largest == -np.inf, x, shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True)))


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x * special.expit(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))
    return x * special.ndtr(x)


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def argsort(x, axis=-1, descending=False):
    if axis is None:
        x, axis = np.ravel(x), 0
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, argsort(x, axis, descending), axis)


def topk(x, k, dim=-1, largest=True):
    positions = np.take(argsort(x, dim, largest), range(k), dim)
    return np.take_along_axis(x, positions, dim), positions


def first_extreme(function):
    """NumPy's argmin or argmax, over several axes too."""

    def reduce(x, axis=None, keepdims=False):
        if not isinstance(axis, tuple):
            return function(x, axis, keepdims=keepdims)
        axes = sorted(a % x.ndim for a in axis)
        moved = np.moveaxis(x, axes, range(len(axes)))
        found = function(moved.reshape(np.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :]), 0)
        return np.expand_dims(found, axes) if keepdims else found

    return reduce


def argmax_abs(x, axis=None):
    return np.argmax(np.abs(x * np.longdouble(1)), axis)


def spread(function):
    """NumPy's var or std, which convert integers before they subtract."""

    def reduce(x, *arguments, **keywords):
        return function(x * np.longdouble(1), *arguments, **keywords).astype(np.float64)

    return reduce


def vector_norm(x, axis=None, keepdims=False, ord=2):
    if ord == np.inf:
        return np.max(np.abs(x), axis, keepdims=keepdims, initial=0)
    if ord in (0, -np.inf):
        return np.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    return np.sum(np.abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def arrivals(base, dim, index, values):
    """For each position that a scatter reaches, the values that go there."""
    shape, found = list(base.shape), {}
    if index.ndim != base.ndim:
        index = np.expand_dims(index, [d for d in range(base.ndim) if d != dim % base.ndim])
    shape[dim] = index.shape[dim]
    index, values = np.broadcast_to(index, shape), np.broadcast_to(values, shape)
    for source in np.ndindex(*shape):
        target = list(source)
        target[dim] = index[source] % base.shape[dim]
        found.setdefault(tuple(target), []).append(values[source])
    return found


def scatter_reduce(base, dim, index, values, reduce, include_self=True):
    result = np.array(base)
    function = {"sum": lambda met: functools.reduce(np.add, met), "last": lambda met: met[-1]}.get(reduce)
    for target, met in arrivals(base, dim, index, values).items():
        result[target] = (function or getattr(np, reduce))([base[target], *met] if include_self else met)
    return result


def update_slice(x, index, value):
    result = np.array(x)
    result[index] = value
    return result


def strided_positions(size, stride, offset):
    return offset + np.tensordot(np.array(stride, int), np.indices(size), 1)


def as_strided_scatter(x, src, size, stride, offset=0):
    return update_slice(np.ravel(x), strided_positions(size, stride, offset), src).reshape(x.shape)


def diag_embed(x, offset=0):
    size = x.shape[-1] + abs(offset)
    result = np.zeros((*x.shape[:-1], size, size), x.dtype)
    for batch in np.ndindex(*x.shape[:-1]):
        result[batch] = np.diag(x[batch], offset)
    return result


def diag_nd(v, ndim):
    result = np.zeros((len(v),) * ndim, v.dtype)
    result[np.diag_indices(len(v), ndim)] = v
    return result


def symmetric(m, triangle):
    given = np.tri(m.shape[-1], dtype=bool)
    return np.where(given if triangle == "lower" else given.T, m, m.mT)


def gemm(alpha, a, b, beta=0, c=None, trans_a=False, trans_b=False):
    product = alpha * ((a.mT if trans_a else a) @ (b.mT if trans_b else b))
    return product + beta * c if beta else product


def whole_window(n_fft, win_length, window):
    window = np.ones(win_length or n_fft) if window is None else window
    before = (n_fft - len(window)) // 2
    return np.pad(window, (before, n_fft - len(window) - before))


def stft(x, n_fft, hop=None, win_length=None, window=None, center=True, pad_mode="reflect", **options):
    x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2 * center,) * 2], pad_mode)
    frames = np.lib.stride_tricks.sliding_window_view(x, n_fft, -1)[..., :: hop or n_fft // 4, :]
    transform = np.fft.rfft if options.get("onesided", x.dtype.kind != "c") else np.fft.fft
    return transform(
        frames * whole_window(n_fft, win_length, window), norm="ortho" if options.get("normalized") else None
    ).mT


def istft(spectra, n_fft, hop, window=None, center=True, length=None, **options):
    transform = np.fft.ifft if spectra.shape[-2] == n_fft else np.fft.irfft
    frames, window = (
        transform(spectra.mT, n_fft, norm="ortho" if options.get("normalized") else None),
        whole_window(n_fft, None, window),
    )
    cover = np.zeros(n_fft + hop * (frames.shape[-2] - 1))
    total = np.zeros(frames.shape[:-2] + cover.shape, frames.dtype)
    for i in range(frames.shape[-2]):
        total[..., i * hop : i * hop + n_fft] += frames[..., i, :] * window
        cover[i * hop : i * hop + n_fft] += window**2
    start = n_fft // 2 * center
    length = length or len(cover) - 2 * start
    return np.pad(total / cover, [(0, 0)] * (total.ndim - 1) + [(0, length)])[..., start : start + length]


NAMES = {name: getattr(np, name) for name in np.__all__ if not name.startswith("_") and name.islower()}
NAMES |= {name: getattr(np.linalg, name) for name in np.linalg.__all__ if name not in NAMES}
NAMES |= {name: getattr(np.fft, name) for name in np.fft.__all__}
NAMES |= {
    "__builtins__": {"len": len, "__import__": __import__},
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": power,
    "power": power,
    "rint": np.round,  # NumPy's rint makes floats of integers
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": special.erf,
    "erfc": special.erfc,
    "integer_matmul": lambda a, b: a.astype(np.int32) @ b.astype(np.int32),
    "clamp": lambda x, min=None, max=None: np.clip(x, min, max),
    "complex": lambda real, imag: real + 1j * imag,
    "polar": lambda size, angle: size * np.exp(1j * angle),
    "detach": lambda x: x,
    "relu": lambda x: np.where(x <= 0, np.zeros_like(x), x),
    "sigmoid": special.expit,
    "leaky_relu": lambda x, negative_slope=0.01: np.where(x > 0, x, negative_slope * x),
    "elu": elu,
    "selu": lambda x: 1.0507009873554804934 * elu(x, 1.6732632423543772848),
    "gelu": gelu,
    "silu": lambda x: x * special.expit(x),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "gaussian": lambda x: np.exp(-x * x),
    "softmax": softmax,
    "log_softmax": log_softmax,
    "logsumexp": lambda x, axis=None, keepdims=False: np.log(np.sum(np.exp(x), axis, keepdims=keepdims)),
    "var": spread(np.var),
    "std": spread(np.std),
    "nanvar": spread(np.nanvar),
    "nanstd": spread(np.nanstd),
    "solve_triangular": linalg.solve_triangular,
    "empty": np.zeros,
    "empty_like": np.zeros_like,
    "item": np.squeeze,
    "vector_norm": vector_norm,
    "argmin": first_extreme(np.argmin),
    "argmax": first_extreme(np.argmax),
    "argmax_abs": argmax_abs,
    "sort": sort,
    "argsort": argsort,
    "topk": topk,
    "top_k": topk,
    "one_hot": lambda labels, num_classes, dtype=np.int64: np.eye(num_classes, dtype=dtype)[labels],
    "flatten": np.ravel,
    "permute": np.transpose,
    "unsqueeze": np.expand_dims,
    "cat": lambda tensors, dim=0: np.concat(tensors, dim),
    "scatter": lambda *arguments: scatter_reduce(*arguments, "last"),
    "scatter_reduce": scatter_reduce,
    "scatter_add": lambda *arguments: scatter_reduce(*arguments, "sum"),
    "put_along_axis": lambda base, index, values, axis: scatter_reduce(base, axis, index, values, "last"),
    "apply_permutation": lambda x, order, axis=0: np.take(x, order, axis),
    "undo_permutation": lambda x, order, axis=0: np.take(x, np.argsort(order), axis),
    "update_slice": update_slice,
    "as_strided": lambda x, size, stride, offset=0: np.ravel(x)[strided_positions(size, stride, offset)],
    "as_strided_scatter": as_strided_scatter,
    "diag_embed": diag_embed,
    "diag_nd": diag_nd,
    "off_diagonal": lambda m: np.where(np.eye(*m.shape[-2:], dtype=bool), np.zeros_like(m), m),
    "symmetric": symmetric,
    "axpby": lambda alpha, x, beta, y: alpha * x + beta * y,
    "gemm": gemm,
    "stft": stft,
    "istft": istft,
    "fftfreq": lambda n, d=1, dtype=None: np.fft.fftfreq(n, d),
    "rfftfreq": lambda n, d=1, dtype=None: np.fft.rfftfreq(n, d),
}


def evaluate(text, arrays):
    """The results of an expression, as a list."""
    result = eval(text, NAMES, dict(arrays))
    return [np.asarray(item) for item in (result if isinstance(result, tuple | list) else [result])]
