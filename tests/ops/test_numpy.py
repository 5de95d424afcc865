"""A seeded cross-check of every operation against NumPy: values, gradients by finite differences, and printing.

`host` runs all of it. An OpenCL device compiles each new kernel, so it runs a small sample, or with TENON_TEST_FULL=1
every case in one type.
"""

import argparse
import functools
import os
import re
import sys
import warnings
import zlib

import binding
import numpy as np
import reference
from binding import HOLDERS, TYPES
from cases import EXACT, EXTREME, GROUPS, SPECIAL, SUMMED
from reference import FLOATS, FORMATS, convert

ON_HOST = os.environ.get("TENON_DEVICE") == "host"
TOPICS_ELSEWHERE = {"neural networks", "Fourier transforms"}
CHECKED_ELSEWHERE = {
    "uniform",
    "normal",
    "random",
    "rand",
    "randn",
    "integers",
    "randint",
    "permutation",
    "vjp",
    "grad",
    "complex",
    "polar",
}


def edge_values(kind, level):
    if kind == "bool":
        return [False, True]
    if kind not in FLOATS:
        limits = np.iinfo(HOLDERS[kind])
        return [0, 1, limits.max, limits.max - 1, limits.min, limits.min + 1, max(limits.min, -1), limits.bits]
    edges = [0.0, -0.0, 1, -1, 0.5, -1.5] + ([np.nan, np.inf, -np.inf] if level >= SPECIAL else [])
    if level == EXTREME:
        digits, least = FORMATS[kind]
        largest = (2 - 2.0 ** (1 - digits)) * 2.0 ** (2 - least)
        edges += [largest, -largest, 2.0 ** (least - 1), 2.0 ** (least - digits), 2.5, 100, -100, 1e-4, 3e4]
    return edges


def random_values(rng, shape, kind, edges):
    if kind in FLOATS:
        values = convert(rng.uniform(-2, 2, shape), kind)
    else:
        values = np.asarray(rng.integers(-9 if kind[0] == "i" else 0, 2 if kind == "bool" else 10, shape))
    if edges:
        chosen = convert(np.array(edges, np.float64 if kind in FLOATS else HOLDERS[kind]), kind)
        share = rng.choice([0.02, 0.5])
        return np.where(rng.random(shape) < share, rng.choice(chosen, shape), values.astype(HOLDERS[kind]))
    return values.astype(HOLDERS[kind])


def random_view(rng, shape):
    """The shape of a stored tensor `b`, and an expression that gives a view of it with `shape`."""
    if not shape or rng.random() < 0.3:
        return shape, "b"
    order, sizes, subscripts = rng.permutation(len(shape)), [], []
    for size in shape:
        used, step, start = 1 if rng.random() < 0.1 else size, rng.choice([1, 1, 2]), rng.integers(3)
        sizes.append(start + used * step + rng.integers(2))
        subscripts.append(f"{start}:{start + used * step}:{step}")
    flips = ", ".join(rng.choice([":", ":", "::-1"], len(shape)))
    text = f"broadcast_to(transpose(b, {order.tolist()})[{', '.join(subscripts)}][{flips}], {list(shape)})"
    return [sizes[d] for d in np.argsort(order)], text


class Operands:
    """Random operands of a group, as arrays and as tensors. `fill` makes the values of the ordinary ones."""

    def __init__(self, rng, shapes, kind, fill, views=True, empty=True):
        self.rng, self.sizes, self.arrays, self.tensors, self.plain = rng, {}, {}, {}, []
        self.longest = [2, 5, 17, 67, 300] if views else [3]
        self.any_size = [0, 1, 2, 3, 3, 4, 5, 8] if empty else [2, 3]
        for name, spec in shapes.items():
            if re.fullmatch(r"\w*", spec):
                stored, view = random_view(rng, self.shape(spec)) if views else (self.shape(spec), "b")
                base = fill(stored)
                self.arrays[name] = reference.evaluate(view, {"b": base})[0]
                self.tensors[name] = binding.build(view, {"b": binding.upload(base, kind)})[0]
                self.plain.append(name)
            else:
                self.arrays[name], index_kind = self.special(spec)
                self.tensors[name] = binding.upload(self.arrays[name], index_kind)

    def shape(self, letters):
        for letter in letters:
            choices = self.longest if letter == "L" else [2, 3, 4, 5] if letter.isupper() else self.any_size
            self.sizes.setdefault(letter, int(letter if letter.isdigit() else self.rng.choice(choices)))
        return [self.sizes[letter] for letter in letters]

    def special(self, spec):
        if spec[0] == "?":
            return self.rng.random(self.shape(spec[1:])) < 0.5, "bool"
        if spec[0] == "+":
            return self.rng.integers(0, 3, self.shape(spec[1:])), str(self.rng.choice(["u8", "i32", "i64"]))
        (size,) = self.shape(spec[0])
        if spec[1] == "!":
            return self.rng.permutation(size), "i32"
        return self.rng.integers(-size, size, self.shape(spec[2:])), str(self.rng.choice(["i8", "i32", "i64"]))


def result_type(rule, kind):
    if rule == "real":
        return kind if kind in FLOATS else "f32"
    if rule == "total":
        return kind if kind in FLOATS else "u64" if kind[0] == "u" else "i64"
    return kind if rule == "same" else rule


def compare(label, got, expected, kind, accuracy, scale=1):
    values, got_kind = got
    assert (got_kind, values.shape) == (kind, expected.shape), f"{label}: {got_kind}{values.shape}, {expected.shape}"
    rounded = convert(expected, kind)
    wrong = values != rounded
    if kind in FLOATS and accuracy == EXACT:
        wrong |= np.signbit(values) != np.signbit(rounded)
    elif kind in FLOATS:
        digits, least = FORMATS[kind]
        computed = 2.0 ** (1 - max(digits, 24))  # f16 and bf16 compute in f32, and are rounded once
        # OpenCL allows its functions up to 16 last places.
        size = np.abs(expected.astype(np.longdouble))
        bound = (16 * computed + (2.0**-digits if digits < 24 else 0)) * size + 2.0 ** (least - 1)
        bound += 16 * computed * scale if accuracy == SUMMED else 0
        wrong &= ~(np.isfinite(size) & (np.abs(values.astype(np.longdouble) - expected) <= bound))
    if kind in FLOATS:
        wrong &= ~(np.isnan(values) & np.isnan(rounded))
    places = np.argwhere(wrong)[:3].tolist()
    assert not wrong.any(), f"{label}: at {places} {values[wrong][:3].tolist()}, not {rounded[wrong][:3].tolist()}"


def for_numpy(array, kind, group):
    """NumPy computes exact cases as Tenon does, and the others in f64 from the same operands."""
    if group.result == "real":
        keeps_integers = kind not in FLOATS and re.match("mean|var|std|nanvar", group.texts[0])
        array = array if keeps_integers else convert(array, result_type("real", kind))
    if array.dtype.kind != "f":
        return array
    return array.astype(np.float32 if group.accuracy == EXACT and kind != "f64" else np.float64)


def check_values(rng, group, kind, with_edges):
    # Sums of huge integers that have been made floats cancel by more than any fixed tolerance.
    inexact_integers = kind not in FLOATS and group.result == "real" and group.accuracy == SUMMED
    edges = edge_values(kind, group.edges) if with_edges and not inexact_integers else None
    operands = Operands(rng, group.shapes, kind, lambda shape: random_values(rng, shape, kind, edges))
    arrays = {n: for_numpy(a, kind, group) if n in operands.plain else a for n, a in operands.arrays.items()}
    built = [binding.build(text, operands.tensors) for text in group.texts]
    results = iter(binding.evaluate([tensor for tensors in built for tensor in tensors]))
    terms = max(array.size for array in arrays.values())
    for text, tensors in zip(group.texts, built, strict=True):
        expected, rules = reference.evaluate(text, arrays), group.result.split()
        assert len(expected) == len(tensors), f"{text}: {len(tensors)} results"
        for i, array in enumerate(expected):
            label = f"{text} in {kind} with {operands.sizes}"
            result_kind = result_type(rules[i % len(rules)], kind)
            compare(label, next(results), array, result_kind, group.accuracy, np.sqrt(terms + 1))


def slope(function, arrays, directions):
    """The derivative along `directions`, by central differences."""
    step = 1e-6
    up, down = ({**arrays, **{n: arrays[n] + s * d for n, d in directions.items()}} for s in (step, -step))
    return (function(up) - function(down)) / (2 * step)


def operands_in(text, operands):
    return [name for name in operands.plain if re.search(rf"\b{name}\b(?![\w,>-]*')", text)]


def check_gradients(rng, group, text, empty):
    """Compares the gradient with differences of NumPy's values, and its own gradient with differences of it."""
    operands = Operands(rng, group.shapes, "f64", lambda shape: rng.uniform(*group.smooth, shape), False, empty)
    names = operands_in(text, operands)
    outputs = reference.evaluate(text, operands.arrays)
    pick = "[0]" if len(outputs) > 1 else ""
    # The sine gives linear operations a second derivative.
    loss = f"sum(sin({f'({text})'}{pick} * weights))"
    arrays = {**operands.arrays, "weights": rng.uniform(-1, 1, outputs[0].shape) / (1 + np.abs(outputs[0]))}
    arrays |= {f"d{name}": rng.uniform(-1, 1, arrays[name].shape) for name in names}
    directions = {name: arrays[f"d{name}"] for name in names}

    def along(expression):
        return " + ".join(f"sum(grad({expression}, {name}) * d{name})" for name in names)

    def with_tenon(expression, at):
        tensors = operands.tensors | {n: binding.upload(a, "f64") for n, a in at.items() if a.dtype == np.float64}
        return binding.evaluate(binding.build(expression, tensors))[0][0]

    first = slope(lambda at: reference.evaluate(loss, at)[0], arrays, directions)
    second = slope(functools.partial(with_tenon, along(loss)), arrays, directions)
    # A gradient that is zero everywhere need not have the operands in its history.
    anchored = along(loss) + "".join(f" + 0 * sum({name})" for name in names)
    for order, expression, expected in [(1, along(loss), first), (2, along(anchored), second)]:
        got = with_tenon(expression, arrays)
        assert abs(got - expected) <= 1e-6 * (1 + abs(expected)), f"order {order} of {text}: {got}, not {expected}"


def check_narrow_gradients(rng, group, text, kind):
    """Compares the gradients by views of a narrow type with those by the same values in f64."""
    operands = Operands(rng, group.shapes, kind, lambda shape: convert(rng.uniform(*group.smooth, shape), kind))
    outputs = reference.evaluate(text, operands.arrays)
    cotangent = convert(rng.uniform(-1, 1, outputs[0].shape), kind)
    names = operands_in(text, operands)
    expression = f"vjp(({text}){'[0]' if len(outputs) > 1 else ''}, ({', '.join(names)},), cotangent)"
    narrow = operands.tensors | {"cotangent": binding.upload(cotangent, kind)}
    wide = narrow | {name: binding.upload(operands.arrays[name], "f64") for name in operands.plain}
    results = (binding.evaluate(binding.build(expression, tensors)) for tensors in (narrow, wide))
    for name, (got, got_kind), (expected, _) in zip(names, *results, strict=True):
        assert (got_kind, got.shape) == (kind, expected.shape), f"{text} by {name}: {got_kind}{got.shape}"
        # Every step rounds to the type, and an operand that is broadcast sums many such errors.
        size, terms = np.abs(expected).max(initial=1), cotangent.size / max(expected.size, 1)
        error = np.abs(got - expected).max(initial=0) / (size * np.sqrt(max(terms, 1)) * 2.0 ** -FORMATS[kind][0])
        assert error <= 16, f"{text} by {name} in {kind} with {operands.sizes}: off by {error:.0f} last places"


def check_casts(rng, source):
    edges = edge_values(source, EXTREME) + ([255.9, -128.9, 2.0**31, 2.0**63, -(2.0**63)] if source in FLOATS else [])
    values = np.concatenate([random_values(rng, 200, source, edges) for _ in range(8)])
    if source in ("i32", "i64", "u32", "u64"):  # just past a tie of bf16, where rounding twice goes wrong
        values[0] = 2**30 + 2**22 + 1
    text = ", ".join(f"astype(x, {kind})" for kind in TYPES)
    results = binding.evaluate(binding.build(text, {"x": binding.upload(values, source)}))
    for kind, got in zip(TYPES, results, strict=True):
        compare(f"{source} to {kind}", got, convert(values, kind), kind, EXACT)


def check_promotion(rng, a, b):
    x, y = (random_values(rng, 40, kind, edge_values(kind, SPECIAL)) for kind in (a, b))
    kind, tensors = reference.promote(a, b), {"x": binding.upload(x, a), "y": binding.upload(y, b)}
    total, joined, less = binding.evaluate(binding.build("x + y, concat((x, y)), x < y", tensors))
    left, right = convert(x, kind), convert(y, kind)
    compare(f"{a} + {b}", total, left + right, kind, EXACT)
    compare(f"concat of {a} and {b}", joined, np.concatenate((left, right)), kind, EXACT)
    compare(f"{a} < {b}", less, left < right if a in FLOATS or b in FLOATS else x < y, "bool", EXACT)


def check_printing(rng, kind, with_edges):
    shape = rng.choice([0, 1, 2, 3, 7, 12, 40], rng.integers(4), p=[0.04, 0.16, 0.2, 0.2, 0.15, 0.15, 0.1])
    values = random_values(rng, shape, kind, edge_values(kind, rng.choice([SPECIAL, EXTREME])) if with_edges else None)
    if kind in FLOATS:
        values = convert(np.round(values * 10.0 ** rng.choice([0, 0, 2, -3, 7, 9]), rng.choice([1, 15])), kind)
    got = binding.to_text(binding.upload(values, kind))
    with np.printoptions(legacy="2.2" if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else False):
        assert got == str(values), f"{kind} printed as\n{got}\nnot as\n{values}"


def check_coverage(_rng):
    used = set(re.findall(r"(\w+)\(", " ".join(text for group in GROUPS for text in group.texts)))
    missing = {name for topic, name in binding.functions() if topic not in TOPICS_ELSEWHERE} - used - CHECKED_ELSEWHERE
    assert not missing, f"no case calls {sorted(missing)}"


def all_checks(rng, rounds, every_type):
    """Pairs of a label and a check that takes a generator."""
    for group in GROUPS:
        for kind in group.types if every_type else [str(rng.choice(group.types))]:
            for turn in range(rounds):
                check = functools.partial(check_values, group=group, kind=kind, with_edges=turn % 2 == 0)
                yield f"values {group.texts[0]} {kind} {turn}", check
        if group.smooth and "f64" in group.types and group.result.split()[0] not in TYPES:
            for text in group.texts if every_type else [str(rng.choice(group.texts))]:
                for turn in range(rounds):
                    check = functools.partial(check_gradients, group=group, text=text, empty=turn % 2 == 1)
                    yield f"gradients {text} {turn}", check
                narrow = [kind for kind in FLOATS[:-1] if kind in group.types]
                for kind in narrow if every_type else map(str, rng.permutation(narrow)[:1]):
                    check = functools.partial(check_narrow_gradients, group=group, text=text, kind=kind)
                    yield f"narrow gradients {text} {kind}", check
    for a in TYPES:
        yield f"casts {a}", functools.partial(check_casts, source=a)
        for b in TYPES if every_type else [str(rng.choice(TYPES))]:
            yield f"promotion {a} {b}", functools.partial(check_promotion, a=a, b=b)
        for turn in range(10 * rounds if a != "bf16" and ON_HOST else 0):
            yield f"printing {a} {turn}", functools.partial(check_printing, kind=a, with_edges=turn % 2)
    yield "coverage", check_coverage


def main(all_checks, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("pattern", nargs="?", default="", help="run the checks whose labels match")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=4 if ON_HOST else 1, help="draws for each case and type")
    parser.add_argument("--every-type", action="store_true", default=ON_HOST)
    parser.add_argument("--share", type=int, nargs=2, default=(0, 1), metavar=("I", "N"), help="part I of N")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(options.seed)
    checks = [c for c in all_checks(rng, options.rounds, options.every_type) if re.search(options.pattern, c[0])]
    if not (ON_HOST or options.pattern or os.environ.get("TENON_TEST_FULL") == "1"):
        checks = [c for c in checks if c[0].startswith("values")][::16]
    checks, failures = checks[options.share[0] :: options.share[1]], 0
    for label, check in checks:
        try:
            with binding.scope():
                check(np.random.default_rng([options.seed, zlib.crc32(label.encode())]))
        except (AssertionError, binding.TenonError) as failure:
            failures += 1
            print(f"FAILED {label}: {failure}", flush=True)
    print(f"{len(checks) - failures} of {len(checks)} checks passed on {binding.device_name}, seed {options.seed}")
    return 1 if failures or not checks else 0


if __name__ == "__main__":
    sys.exit(main(all_checks, __doc__))
