"""The cross-check against NumPy for complex types. Each real case either gives NumPy's result or is refused by type."""

import functools
import itertools
import re
import sys

import binding
import numpy as np
import reference
from binding import COMPLEX, HOLDERS, TYPES
from cases import GROUPS, Group
from test_numpy import ON_HOST, Operands, main, operands_in

ANALYTIC = [
    "sqrt",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "asin",
    "acos",
    "atan",
    "asinh",
    "acosh",
    "atanh",
]
# What may be refused: it needs an order or a real number, or has only been built for real ones.
REFUSED = re.compile(
    r"max|min|sort|top_?k|median|quantile|percentile|ptp|unique|isin|hist|bincount|interp|cl(ip|amp)|less|greater|[<>]|//"
    r"|%|floor|ceil|trunc|mod|remainder|tan2|hypot|addexp|sumexp|sign|nextafter|elu|silu|soft|gaussian|sigmoid|erf|cbrt"
    r"|linspace|nanvar|nanstd|'mean'"
)
# NumPy means something else by these for complex numbers, or has none.
SKIPPED = re.compile(r"fabs|deg|rad|bincount|histogram")
# The phases of complex vectors are open. The cases for real ones depend on those, and these do not. The gradients of
# cholesky and eigh are for Hermitian matrices, and those cases' are symmetric.
PHASED = re.compile(r"eigh\(.*\.T|\*\* 2 / 4")
NO_GRADIENT_CHECK = re.compile(rf"round|rint|cholesky|eigvalsh|{PHASED.pattern}")
SPREAD = "(x / 8 + diag(arange(1, 5)))"
PHASELESS = [
    text.replace("H", "(A + conj(A.mT))").replace("A", SPREAD)
    for text in [
        "cholesky(H)",
        "eigvalsh(H)",
        "(eigh(H)[1] * arange(4)) @ conj(eigh(H)[1].mT)",
        "(svd(A)[0] * arange(4)) @ svd(A)[2]",
        "(svd(A[:, 1:], False)[0] * arange(3)) @ svd(A[:, 1:], False)[2]",
        "(svd(A[..., 1:], False)[0] * arange(3)) @ svd(A[..., 1:], False)[2]",
        "slogdet(A)[0]",
    ]
]


def random_values(rng, shape, kind):
    return np.asarray(rng.uniform(-2, 2, shape) + 1j * rng.uniform(-2, 2, shape), HOLDERS[kind])


def widened(arrays):
    return {name: a.astype(np.complex128) if a.dtype.kind == "c" else a for name, a in arrays.items()}


def check_values(rng, group, kind):
    operands = Operands(rng, group.shapes, kind, lambda shape: random_values(rng, shape, kind))
    terms = max(array.size for array in operands.arrays.values())
    for text in group.texts:
        with binding.scope():
            try:
                results = binding.evaluate(binding.build(text, operands.tensors))
            except binding.TenonError as failure:
                assert REFUSED.search(text), f"{text}: {failure}"
                assert re.search("complex|c64|c128", str(failure)), f"{text}: {failure}"
                continue
        if SKIPPED.match(text) or PHASED.search(text) or (terms == 0 and REFUSED.search(text)):
            continue
        for (got, _), expected in zip(results, reference.evaluate(text, widened(operands.arrays)), strict=True):
            narrow = {"c": HOLDERS[kind], "f": np.finfo(HOLDERS[kind]).dtype}.get(expected.dtype.kind, expected.dtype)
            assert (got.dtype, got.shape) == (narrow, expected.shape), f"{text}: {got.dtype}{got.shape}"
            bound = 16 * np.finfo(HOLDERS[kind]).eps
            assert np.allclose(got, expected, bound, bound * np.sqrt(terms + 1), equal_nan=True), f"{text} in {kind}"


def check_edges(_rng, name, kind):
    """Both parts take every special value, and sizes from the least to the largest."""
    limits = np.finfo(HOLDERS[kind])
    sizes = [0, limits.tiny * 8, 1e-20, 1e-5, 0.5, 1, 1.25, 2, 25, 88.9 if name == "exp" else 80, 1e5, 1e12, limits.max]
    parts = [*sizes, np.inf, *(-np.array([*sizes, np.inf])), np.nan]
    z = np.array([complex(x, y) for x, y in itertools.product(parts, parts)], HOLDERS[kind])
    got = binding.evaluate(binding.build(f"{name}(z)", {"z": binding.upload(z, kind)}))[0][0]
    wide = z.astype(np.clongdouble)
    expected = reference.evaluate(f"{name}(z)", {"z": wide})[0]
    if name in ("log1p", "expm1"):  # NumPy's lose digits near 0, and have no special values
        series = wide + (wide**2 / 2 + wide**3 / 6 if name == "expm1" else wide**3 / 3 - wide**2 / 2)
        near, far = np.abs(wide) < 1e-4, np.exp(wide) - 1 if name == "expm1" else np.log(wide + complex(1, -0.0))
        expected = np.where(near, series + (wide**4 / 24 if name == "expm1" else -(wide**4) / 4), far)
    if name == "acosh":  # the standard's value, where the C library has none
        expected[(z.real == 0) & np.isnan(z.imag)] = complex(np.nan, np.arccos(np.longdouble(0)))
    expected = expected.astype(got.dtype)
    size = np.abs(np.nan_to_num(expected, nan=0, posinf=0, neginf=0).astype(np.clongdouble))
    for part in (np.real, np.imag):
        a, b = part(got), part(expected)
        close = np.abs(a.astype(np.longdouble) - b) <= 32 * limits.eps * size + limits.tiny
        # The standard leaves a sign open beside a NaN, and past overflow a tiny factor no longer matters.
        open_sign = np.isnan(expected) & (np.abs(a) == np.abs(b))
        overflows = np.isinf(expected) & np.isinf(a) & np.isfinite(z) & (np.sign(a) == np.sign(b))
        wrong = ~((a == b) | (np.isnan(a) & np.isnan(b)) | close | open_sign | overflows)
        assert not wrong.any(), f"{name}({z[wrong][:4]}) is {got[wrong][:4]}, not {expected[wrong][:4]}"


def check_gradients(rng, group, text):
    """Along a complex direction d the slope is re(conj(gradient) d). The second order is checked against the first."""
    operands = Operands(rng, group.shapes, "c128", lambda shape: random_values(rng, shape, "c128"), False, False)
    names = operands_in(text, operands)
    outputs = reference.evaluate(text, operands.arrays)
    loss = f"sum(sin(real(({text}){'[0]' if len(outputs) > 1 else ''} * weights)))"
    arrays = {**operands.arrays, "weights": random_values(rng, outputs[0].shape, "c128") / (1 + np.abs(outputs[0]))}
    arrays |= {f"d{name}": random_values(rng, arrays[name].shape, "c128") for name in names}

    def along(expression):
        return " + ".join(f"sum(real(conj(grad({expression}, {name})) * d{name}))" for name in names)

    def with_tenon(expression, at):
        tensors = operands.tensors | {n: binding.upload(a, "c128") for n, a in at.items() if a.dtype.kind == "c"}
        return binding.evaluate(binding.build(expression, tensors))[0][0]

    anchored = along(loss) + "".join(f" + 0 * abs(sum({name}))" for name in names)
    for expression, function in [(along(loss), loss), (along(anchored), along(loss))]:
        up, down = (arrays | {n: arrays[n] + step * arrays[f"d{n}"] for n in names} for step in (1e-6, -1e-6))
        got, expected = with_tenon(expression, arrays), (with_tenon(function, up) - with_tenon(function, down)) / 2e-6
        assert abs(got - expected) <= 1e-5 * (1 + abs(expected)), f"{text}: {got}, not {expected}"


def check_large_matmul(rng):
    """From these sizes on, the parts are joined along the depth."""
    a, b = random_values(rng, (1024, 1030), "c64"), random_values(rng, (1030, 1025), "c64")
    tensors = {"a": binding.upload(a, "c64"), "b": binding.upload(b, "c64")}
    got, expected = binding.evaluate(binding.build("a @ b", tensors))[0][0], a[::41].astype(np.complex128) @ b
    assert np.linalg.norm(got[::41] - expected) <= 1e-6 * np.linalg.norm(expected)


def check_mixed(rng, kind, other):
    z, x = random_values(rng, (3, 4), kind), rng.integers(1, 9, (4, 4)).astype(HOLDERS[other])
    text = (
        "z + x[0], x[0] - z, z * x[1], z / x[2], x[2] / z, z @ x, x @ z.T, concat((z, x)), where(z.real > 0, z, x[0])"
    )
    promoted = "c128" if kind == "c128" or other in ("f64", "c128") else "c64"
    results = binding.evaluate(binding.build(text, {"z": binding.upload(z, kind), "x": binding.upload(x, other)}))
    for (got, got_kind), expected in zip(
        results, reference.evaluate(text, {"z": z + np.cdouble(0), "x": x}), strict=True
    ):
        assert got_kind == promoted
        assert np.allclose(got, expected, 0, 500 * np.finfo(got.dtype).eps), f"{kind} with {other}"


def check_numbers(rng):
    x = rng.uniform(-2, 2, 5).astype(np.float32)
    for text, kind in [
        ("1j ** 2 + 2.5J / (1 - 1e0j) + exp(1j * pi) * sqrt(-4 + 0j)", "c128"),
        ("array([1, 2j, 3.5 - 1j])", "c64"),
        ("array([1, 2j], dtype=complex128) ** -3", "c128"),
        ("x * 1j + (2 - 3j) ** x + full(5, 2j, complex64)", "c64"),
        ("complex(x, 2) + polar(x, x[::-1]) + where(x > 0, 1j, 2)", "c64"),
        ("update_slice(x + 0j, s_[1:3], 2j)", "c64"),
        ("astype(x * 1j * (x > 0), bool)", "bool"),
    ]:
        got, got_kind = binding.evaluate(binding.build(text, {"x": binding.upload(x, "f32")}))[0]
        assert got_kind == kind, f"{text}: {got_kind}"
        assert np.allclose(got, reference.evaluate(text, {"x": x})[0], 1e-5, 1e-6), f"{text}: {got}"


def check_printing(rng, kind):
    shape = rng.choice([1, 2, 3, 7, 40], rng.integers(3))
    values = np.asarray(
        np.round(random_values(rng, shape, "c128") * 10.0 ** rng.choice([0, 2, -3, 9]), rng.choice([1, 9]))
    )
    for part in (values.real, values.imag):
        part[...] = np.where(rng.random(shape) < 0.15, rng.choice([0, -0.0, np.nan, np.inf, -np.inf], shape), part)
    values = values.astype(HOLDERS[kind])
    got = binding.to_text(binding.upload(values, kind))
    with np.printoptions(legacy="2.2" if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else False):
        assert got == str(values), f"{kind} printed as\n{got}\nnot as\n{values}"


def all_checks(rng, rounds, every_type):
    for group in (group for group in GROUPS if "f64" in group.types):
        for kind in COMPLEX if every_type else [str(rng.choice(COMPLEX))]:
            yield f"cases {group.texts[0]} {kind}", functools.partial(check_values, group=group, kind=kind)
        for text in group.texts if group.smooth and group.result.split()[0] not in TYPES else []:
            if not REFUSED.search(text) and not SKIPPED.match(text) and not NO_GRADIENT_CHECK.search(text):
                yield f"gradients {text}", functools.partial(check_gradients, group=group, text=text)
    factors = Group(PHASELESS, {"x": "244"}, [], "same", "", None, 0)
    yield "cases of factors", functools.partial(check_values, group=factors, kind="c128")
    for text in PHASELESS:
        yield f"gradients {text}", functools.partial(check_gradients, group=factors, text=text)
    for kind in COMPLEX:
        for name in [*ANALYTIC, "abs", "angle"]:
            yield f"edges {name} {kind}", functools.partial(check_edges, name=name, kind=kind)
        for other in ["bool", "u8", "i64", "f16", "f32", "f64", *COMPLEX]:
            yield f"mixed {kind} {other}", functools.partial(check_mixed, kind=kind, other=other)
        for turn in range(10 * rounds if ON_HOST else 0):
            yield f"printing {kind} {turn}", functools.partial(check_printing, kind=kind)
    yield "large matmul", check_large_matmul
    yield "numbers", check_numbers
    sample = Group(["exp(x) * y / conj(x)"], {"x": "35", "y": "5"}, [], "same", "", None, 0)
    yield "values", functools.partial(check_values, group=sample, kind="c64")


if __name__ == "__main__":
    sys.exit(main(all_checks, __doc__))
