"""Variances and normalisations, which guard against overflow and cancellation, over short and long rows."""

from collections.abc import Iterator
from functools import partial

from harness import Bench, Case
from harness.expressions import Comparison
from harness.timing import Method

BRIEF = Method(samples=9, warm_seconds=0.02, limit_seconds=0.2, patience_seconds=0.5)
CALLS = {
    "var": ("var(x, axis=1, ddof=1)", "var(x, 1)"),
    "var of columns": ("var(x, axis=0, ddof=1)", "var(x, 0)"),
    "layer_norm": ("layer_norm(x, ({n},), w, b)", "F.layer_norm(x, ({n},), w, b)"),
    "rms_norm": ("rms_norm(x, ({n},), w, 1e-6)", "F.rms_norm(x, ({n},), w, 1e-6)"),
}


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.torch or not (bench.on_gpu or bench.on_host):
        return
    count = 1 << (25 if bench.on_gpu else 22)
    for length in 128, 4096, 16384:
        shapes = {"x": (count // length, length), "w": (length,), "b": (length,)}
        operands = {name: partial(bench.shared_random, shapes[name], seed) for seed, name in enumerate(shapes)}
        for dtype in "f32", "bf16", "f64":
            for name, texts in CALLS.items():
                ours, theirs = (text.format(n=length) for text in texts)
                comparison = Comparison(bench, ours, theirs, operands, dtype, method=BRIEF)
                yield comparison.case(f"{name}, {count // length} x {length} {dtype}", "the norms' geometric mean")
