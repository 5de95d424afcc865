"""Loading files that the system has cached, onto the host."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import Array, Bench, Case

FRESH_MEMORY = True  # for the peers, as for Tenon: a program loads a file once


def case(bench: Bench, name: str, path: Path, values: Array, peer: str, load: Callable[[Path], Array]) -> Case:
    contenders = [bench.tenon("files", "load", text=str(path)), bench.peer(peer, lambda: load(path))]
    return Case(
        name,
        contenders,
        None,
        tolerance=0,
        bytes=path.stat().st_size,
        error=lambda result: float(not np.array_equal(result, values)),
    )


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.on_host:
        return
    values, path = bench.random([1 << 28]), bench.folder / "large.npy"
    np.save(path, values)
    yield case(bench, "loading .npy, 1 GiB", path, values, "numpy.load", np.load)
    path.unlink()

    values, path = bench.random([100_000, 10], dtype=np.float64), bench.folder / "table.txt"
    np.savetxt(path, values)
    yield case(bench, "loading text, 10^6 numbers of 19 digits", path, values, "numpy.loadtxt", np.loadtxt)

    values, path = values.round(4), bench.folder / "table.csv"
    np.savetxt(path, values, fmt="%.4f", delimiter=",")
    yield case(
        bench,
        "loading CSV, 10^6 numbers of 5 digits",
        path,
        values,
        "numpy.loadtxt",
        lambda p: np.loadtxt(p, delimiter=","),
    )
