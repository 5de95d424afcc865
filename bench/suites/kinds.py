"""Kinds of work that each need an algorithm of their own: compaction, scatters, selection, sorts, odd convolutions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np
from harness import Array, Bench, Case
from harness.expressions import Comparison
from harness.timing import Method

BRIEF = Method(samples=7, warm_seconds=0.02, limit_seconds=0.2, patience_seconds=0.5)


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.torch or not (bench.on_gpu or bench.on_host):
        return
    power, batch = (23, 32) if bench.on_gpu else (21, 4)
    count, random = 1 << power, np.random.default_rng(0)
    long, edges, nodes = f"2^{power}", count // 16, count // 128

    def normal(*shape: int, seed: int = 0) -> Callable[[], Array]:
        return lambda: bench.shared_random(shape, seed)

    def indices(limit: int, size: int, skew: int = 1) -> Callable[[], Array]:
        return cache(lambda: (random.random(size) ** skew * limit).astype(np.int64))

    def case(
        name: str,
        ours: str,
        theirs: str,
        operands: Mapping[str, Callable[[], Array]],
        wrt: Sequence[str] = (),
        dtype: str = "f32",
    ) -> Case:
        return Comparison(bench, ours, theirs, operands, dtype, wrt, BRIEF).case(name, "the kinds' geometric mean")

    line = {"x": normal(count), "w": normal(count, seed=1), "k": indices(count // 64, count), "b": indices(256, count)}
    yield case(f"x[x > 0], {long} f32", "x[x > 0]", "x[x > 0]", line)
    yield case(f"nonzero, {long} f32", "flatnonzero(x > 1)", "nonzero(x > 1)", line)
    for label, skew in ("even degrees", 1), ("with hubs", 4):
        graph = {"h": normal(nodes, 64), "m": normal(edges, 64, seed=1), "k": indices(nodes, edges, skew)}
        name = f"scatter_add, {edges} rows of 64, {label}"
        yield case(name, "scatter_add(h, 0, k, m)", "h.index_add(0, k, m)", graph)
    yield case(f"weighted bincount, {long} in 256", "bincount(b, w, 256)", "bincount(b, w, 256)", line)
    yield case(
        f"weighted histogram, {long} in 256",
        "histogram(x, 256, (-8, 8), weights=w)[0]",
        "bincount(bucketize(x, linspace(-8, 8, 257, device=here), right=True) - 1, w, 256)"
        if bench.on_gpu
        else "histogram(x, 256, range=(-8, 8), weight=w)[0]",
        line,
    )
    both = "unique(k, return_inverse=True, return_counts=True)"
    yield case(f"unique with inverse and counts, {long} i64", both, both, line)
    for rows, k in (1, 100), (64, 50), (count // 2048, 10):
        name, scores = f"topk, {k} of {count // rows}, {rows} times", {"x": normal(rows, count // rows)}
        yield case(name, f"topk(x, {k})", f"topk(x, {k})", scores)
    yield case(f"sort, {long} f32", "sort(x)", "sort(x)[0]", line)
    yield case(f"median, {long} f32", "median(x[1:])", "median(x[1:])", line)
    yield case(f"cumsum, 2^{power + 2} f32", "cumsum(x)", "cumsum(x, 0)", {"x": normal(4 * count)})

    side = 1024 * (1 + bench.on_gpu)
    for name, shape, taps in [
        (f"7 x 7 filter of one channel, {side}^2", (1, 1, side, side), 7),
        (f"7 x 7 depthwise, {batch} x 96 x 56^2", (batch, 96, 56, 56), 7),
        (f"31 x 31 depthwise, {batch} x 64 x 32^2", (batch, 64, 32, 32), 31),
    ]:
        call = f"conv2d(x, w, padding={taps // 2}, groups={shape[1]})"
        yield case(name, call, call, {"x": normal(*shape), "w": normal(shape[1], 1, taps, taps)})
    images = {"x": normal(batch, 64, 56, 56), "w": normal(64, 32, 4, 4)}
    for name, window in ("2 x 2", "2"), ("3 x 3 by 2", "3, 2, 1"):
        call = f"max_pool2d(x, {window})"
        yield case(f"max pool {name} with its gradient, {batch} x 64 x 56^2", call, call, images, ["x"])
    call = "conv_transpose2d(x, w, stride=2, padding=1)"
    yield case(f"transposed convolution, {batch} x 64 x 56^2", call, call, images)

    for width in 3, 64:
        parts = {"x": normal(count // width, width), "y": normal(count // width, width, seed=1)}
        yield case(f"concat of rows of {width}", "concat((x, y), -1)", "cat((x, y), -1)", parts)
    tokens = {"x": normal(count // 768, 768), "g": normal(768), "b": normal(768, seed=1)}
    call = "layer_norm(x, (768,), g, b)"
    yield case(f"layer_norm, {count // 768} x 768", call, call, tokens)
    if bench.on_gpu:
        block = {"x": normal(16, 2048), "t": normal(4096, 1024), "w": normal(4096, 2048)}
        block |= {"u": normal(4096, 1024, seed=1), "d": normal(1024, 4096)}
        yield case("f16 matmul, 16 x 2048 x 4096", "linear(x, w)", "F.linear(x, w)", block, dtype="f16")
        ours, theirs = "linear(gelu(linear(t, u)), d)", "F.linear(F.gelu(F.linear(t, u)), d)"
        yield case("f16 feed-forward block, 4096 x 1024 x 4096", ours, theirs, block, dtype="f16")
