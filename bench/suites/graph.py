"""The cost of a node: building a graph, finding its plan, and running it on tensors too small to matter."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import Bench, Case

NODES = 1000


def recurrence(x: Any, y: Any) -> Any:
    t = x
    for _ in range(NODES // 2):
        t = t * y + x
    return t


def cases(bench: Bench) -> Iterator[Case]:
    x, y = bench.random([4]), np.tanh(bench.random([4], 1))
    contenders = [bench.tenon("graph", "recurrence", [x, y], numbers=[NODES])]
    if bench.on_host:
        contenders.append(bench.peer("NumPy", lambda: recurrence(x, y)))
    contenders += bench.torch_peers(lambda: functools.partial(recurrence, bench.to_torch(x), bench.to_torch(y)))
    yield Case(f"{NODES} operations on 4 elements", contenders, lambda: recurrence(x, y.astype(np.float64)), 1e-5)
