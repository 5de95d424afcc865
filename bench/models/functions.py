"""Every function of expressions, as a call in Tenon and one in PyTorch; see suites/sweep.py for the operands.

An entry is "ours = theirs", or one text for both. A is the axis, and M and N are the operands' sizes.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Group:
    kind: str  # which shapes, types and layouts it runs in
    calls: list[tuple[str, str]]
    smooth: bool  # its gradients are timed too
    integers: bool  # it also runs with x and y as i32


GROUPS: list[Group] = []


def group(kind: str, entries: str, smooth: bool = True, integers: bool = False) -> None:
    pairs = [entry.strip().partition(" = ") for entry in entries.replace("\n", ";").split(";") if entry.strip()]
    GROUPS.append(Group(kind, [(ours, theirs or ours) for ours, _, theirs in pairs], smooth, integers))


def alike(names: str, arguments: str, prefix: str = "") -> str:
    return ";".join(f"{name}({arguments}) = {prefix}{name}({arguments})" for name in names.split())


group("map", alike("negative abs square relu", "x") + ";" + alike("add sub mul maximum minimum", "x, y"), integers=True)
group("map", alike("exp exp2 expm1 sin cos sinh cosh tanh atan asinh erf erfc sigmoid deg2rad rad2deg nan_to_num", "x"))
group("map", alike("reciprocal sqrt rsqrt log log1p log2 log10 tan asin acos atanh", "p") + "; acosh(q)")
group("map", alike("div pow atan2 hypot logaddexp copysign fmax fmin", "p, q") + "; cbrt(p) = p ** (1 / 3)")
group("map", alike("leaky_relu elu selu gelu silu softplus softsign", "x", "F.") + "; gaussian(x) = exp(-x * x)")
group("map", "where(c, x, y); clip(x, -1, 1); axpby(2, x, 3, y) = add(2 * x, y, alpha=3)")
group("map", alike("round floor ceil trunc sign isnan isinf isfinite signbit", "x") + "; isclose(x, y)", False)
group("map", "floor_divide(q, p); remainder(q, p); fmod(q, p); astype(x, int32) = x.int()", False)
group(
    "map",
    """equal(x, y) = x == y; not_equal(x, y); less(x, y); less_equal(x, y); greater(x, y); greater_equal(x, y)
    zeros_like(x); ones_like(x); full_like(x, 3); copy(x) + 1 = x + 1""",
    False,
    True,
)
group(
    "plain",
    """logical_and(c, d); logical_or(c, d); logical_xor(c, d); logical_not(c); nextafter(x, y)
    bitwise_and(i, j); bitwise_or(i, j); bitwise_xor(i, j); bitwise_invert(i) = ~i; floor_divide(i, j); remainder(i, j)
    bitwise_left_shift(i, 3); bitwise_right_shift(i, 3); allclose(x, x) = tensor(allclose(x, x))
    array_equal(x, x + 0) = tensor(equal(x, x + 0))
    zeros((M, N)) = zeros(M, N, device=here); ones((M, N)) = ones(M, N, device=here); eye(M, N) = eye(M, N, device=here)
    full((M, N), 2.5) = full((M, N), 2.5, device=here); arange(M * N) = arange(M * N, device=here)
    linspace(0, 1, M * N) = linspace(0, 1, M * N, device=here); one_hot(r, M) = F.one_hot(r, M)
    nonzero(c) = nonzero(c, as_tuple=True); argwhere(c); flatnonzero(c) = nonzero(c.ravel())
    searchsorted(s, x); isin(i, r); unique(i); unique(i, return_counts=True); bincount(ravel(i)); bincount(ravel(i), v)
    histogram(i, 128, (0, 1024))[0] = histc(i.float(), 128, 0, 1024)
    fftfreq(M * N) = fft.fftfreq(M * N, device=here)
    histogram_bin_edges(x, 64) = linspace(*aminmax(x), 65, device=here)
    integer_matmul(b, b.T) = (b.double() @ b.double().T).int() if M <= 16 else torch._int_mm(b, b.T)""",
    False,
)
group(
    "plain",
    "interp(x, s, v[:M]) = lerp(v[(n := searchsorted(s, x).clip(1, M - 1)) - 1], v[n], "
    "((x - s[n - 1]) / (s[n] - s[n - 1])).clip(0, 1))",
    False,
)
group(
    "random",
    """uniform(size=(M, N)) = rand(M, N, device=here); normal(size=(M, N)) = randn(M, N, device=here)
    integers(0, 100, (M, N)) = randint(100, (M, N), device=here); permutation(M * N) = randperm(M * N, device=here)
    dropout(p) = F.dropout(p); categorical(reshape(x, (-1, 64))) = multinomial(x.view(-1, 64).softmax(1), 1)""",
    False,
)
group(
    "axis",
    """sum(x, A); max(x, A) = amax(x, A); min(x, A) = amin(x, A); cumsum(x, A); flip(x, A) = flip(x, (A,))
    roll(x, 1, A); concat((x, y), A); stack((x, y), A + 1); repeat(x, 2, A) = x.repeat_interleave(2, A)
    diff(x, axis=A); take(x, r, A) = index_select(x, A, r); take_along_axis(x, k, A) = gather(x, A, k)
    scatter_add(x, A, k, y); vecdot(x, y, axis=A) = (x * y).sum(A)""",
    integers=True,
)
group(
    "axis",
    """mean(x, A); prod(u[:2048], A); var(x, A) = var(x, A, correction=0); std(x, A) = std(x, A, correction=0)
    logsumexp(x, A); vector_norm(x, axis=A) = linalg.vector_norm(x, dim=A); cumprod(u, A); softmax(x, A)
    log_softmax(x, A); nansum(x, A); nanmean(x, A); ptp(x, A) = amax(x, A) - amin(x, A)
    nanmax(x, A) = x.nan_to_num(-inf).amax(A); nanmin(x, A) = x.nan_to_num(inf).amin(A)
    nanvar(x, A) = (x - x.nanmean(A, True)).square().nanmean(A)
    nanstd(x, A) = (x - x.nanmean(A, True)).square().nanmean(A).sqrt()
    sort(x, A) = sort(x, dim=A, stable=True)[0]; apply_permutation(x, o, A) = index_select(x, A, o)
    undo_permutation(x, o, A) = empty_like(x).index_copy(A, o, x); scatter(x, A, o, y) = x.index_copy(A, o, y)
    scatter_reduce(x, A, k, y, 'amax'); scatter_reduce(x, A, k, y, 'mean')""",
)
group(
    "axis",
    """argmax(x, A); argmin(x, A); argmax_abs(x, A) = x.abs().argmax(A); any(x > 3, A); all(x < 3, A)
    count_nonzero(x, A); argsort(x, A) = argsort(x, dim=A, stable=True); topk(x, 3, A)[0]""",
    False,
    True,
)
group(
    "axis",
    """median(x, A) = quantile(x.float() if x.itemsize < 4 else x, 0.5, A) if x.shape[A] % 2 == 0 else median(x, A)[0]
    quantile(x, 0.9, A) = quantile(x.float() if x.itemsize < 4 else x, 0.9, A)""",
    False,
)
group(
    "matrix",
    """transpose(x) = x.T.contiguous(); tile(x, (2, 2)); pad(x, 2) = F.pad(x, (2, 2, 2, 2)); tril(x); triu(x); x[c]
    pad(x, 2, 'reflect') = F.pad(x[None], (2, 2, 2, 2), 'reflect')[0]; x[1:, ::2] = x[1:, ::2].contiguous()
    broadcast_to(x[0], (M, N)) = x[0].expand(M, N).contiguous(); diagonal(x) = x.diagonal().contiguous()
    trace(x) = x.diagonal().sum(); off_diagonal(x) = x.clone().fill_diagonal_(0)
    update_slice(x, s_[1:], y[1:]) = slice_scatter(x, y[1:], 0, 1); norm(x) = linalg.norm(x)
    vdot(x, y) = vdot(x.ravel(), y.ravel())
    outer(x[:, 0], y[0]); kron(x, y[:2, :2]) = kron(x.contiguous(), y[:2, :2].contiguous())
    x @ y[0]; y[:, 0] @ x; einsum('ij,ij->i', x, y)
    layer_norm(x, (N,), y[0], y[1]); rms_norm(x, (N,), y[0], 1e-6)
    batch_norm(x, None, None, y[0], y[1], True) = F.batch_norm(x, None, None, y[0], y[1], True)
    embedding(t, x[:N]) = F.embedding(t, x[:N]); cross_entropy(x, t) = F.cross_entropy(x, t)
    nll_loss(x, t) = F.nll_loss(x, t); half_squared_error(x, y) = F.mse_loss(x, y, reduction='sum') / 2
    probability_cross_entropy(p, q) = -xlogy(q, p).sum()"""
    + f";{alike('mse_loss l1_loss huber_loss', 'x, y', 'F.')};{alike('binary_cross_entropy', 'p, q - 1', 'F.')}"
    + f";{alike('binary_cross_entropy_with_logits', 'x, p', 'F.')}",
)
group(
    "square",
    """x @ y; x.T @ y; linear(x, y, y[0]) = F.linear(x, y, y[0]); inner(x, y); tensordot(x, y, 1); cov(x)
    gemm(2, x, y, 3, x) = addmm(x, x, y, beta=3, alpha=2); symmetric(x, 'lower') = tril(x) + tril(x, -1).T
    reshape(x, (-1, 4, 4)) @ reshape(y, (-1, 4, 4)); diag(x[0]); diag_embed(x[:, :8])
    stack(meshgrid(x[0], y[0], indexing='ij')); matrix_power(x, 3)
    cross(x[:, :3], y[:, :3]) = linalg.cross(x[:, :3], y[:, :3])""",
)
VOLUMES = "reshape(x, (M, 4, N // 4, x.shape[2], -1)), reshape(w[:4, :8], (4, 4, 2, 3, 3))"
HIDDEN = "zeros(1, M // 8, N // 4, dtype=x.dtype, device=here)"
for cell, gates, state in ("lstm", 4, f"({HIDDEN},) * 2"), ("gru", 3, HIDDEN):
    steps, weights = "reshape(x, (8, -1, N))", f"y[:N // 4 * {gates}] / N, y[:N // 4 * {gates}, :N // 4] / N"
    theirs = f"{cell}({steps}, {state}, [{weights}], False, 1, 0, True, False, False)[0]"
    group("square", f"{cell}({steps}, {weights})[0] = {theirs}")
group(
    "image",
    """conv2d(x, w, padding=1); conv2d(x, w, stride=2); conv2d(x, w[:, :, :1, :1]); conv_transpose2d(x, w, stride=2)
    conv2d(x, w[:, :1], groups=x.shape[1]); conv1d(reshape(x, (len(x), len(w), -1)), w[:, :, 0])
    max_pool2d(x, 2); max_pool2d(x, 3, 2, 1); avg_pool2d(x, 2) = F.avg_pool2d(x, 2)
    avg_pool2d(x, 3, 1, 1) = F.avg_pool2d(x, 3, 1, 1); adaptive_avg_pool2d(x, 1) = F.adaptive_avg_pool2d(x, 1)
    adaptive_avg_pool2d(x, 5) = F.adaptive_avg_pool2d(x, 5); group_norm(x, 4)
    batch_norm(x, None, None, training=True) = F.batch_norm(x, None, None, training=True)
    instance_norm(x) = F.instance_norm(x); prelu(x, w[:, 0, 0, 0]) = F.prelu(x, w[:, 0, 0, 0])
    conv_transpose1d(reshape(x, (len(x), len(w), -1)), w[:, :, 0], stride=2)
    grid_sample(x, g) = F.grid_sample(x, g, align_corners=False)
    """
    + ";".join(
        alike(names, arguments, "F.")
        for names, arguments in [
            ("interpolate", "x, scale_factor=2"),
            ("interpolate", "x, scale_factor=2, mode='bilinear'"),
            ("max_pool1d avg_pool1d adaptive_avg_pool1d", "reshape(x, (M, N, -1)), 3"),
            ("max_pool3d avg_pool3d adaptive_avg_pool3d", "x[:, None], 2"),
            ("conv3d conv_transpose3d", VOLUMES),
        ]
    ),
)
group(
    "plain",
    """angle(complex(x, y)); real(polar(p, x)); imag(conj(complex(x, y)) * complex(y, x)); fftshift(x) = fft.fftshift(x)
    real(ifft(fft(x))) = fft.ifft(fft.fft(x)).real; irfft(rfft(x)) = fft.irfft(fft.rfft(x))
    real(ifft2(fft2(x))) = fft.ifft2(fft.fft2(x)).real; irfft2(rfft2(x)) = fft.irfft2(fft.rfft2(x))
    matrix_norm(x) = linalg.matrix_norm(x)""",
)

# Other names of a function above, and functions that only describe a tensor or view it.
SAME_WORK = """
subtract multiply divide true_divide mod power absolute fabs radians degrees rint around arcsin arccos arctan arcsinh
arccosh arctanh arctan2 invert bitwise_not left_shift right_shift clamp positive detach array asarray empty empty_like
identity random rand randn randint flatten permute_dims permute matrix_transpose swapaxes moveaxis squeeze expand_dims
unsqueeze flipud fliplr concatenate cat append hstack vstack column_stack split shape ndim size item diag_nd
put_along_axis amin amax cumulative_sum cumulative_prod top_k percentile matmul dot grad vjp conjugate
fftn ifftn rfftn irfftn ifftshift rfftfreq
"""
