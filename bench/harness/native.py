"""The peers in bench/peers, which are written in C++ and loop over their calls themselves; see peer.h there."""

import ctypes
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from harness.bench import Bench
from harness.model import Array, Measurement
from harness.timing import sample_in_turn

SOURCES = Path(__file__).parents[1] / "peers"


@cache
def built(folder: Path) -> Path:
    """Brings the libraries in `folder` up to date, side by side."""
    if shutil.which("make"):
        with (folder.parent / "peers.log").open("w") as log:
            subprocess.run(["make", "-k", "-j", "-C", SOURCES, f"OUT={folder}"], stdout=log, stderr=log, check=False)
    return folder


class Library:
    def __init__(self, bench: Bench, path: Path) -> None:
        _ = bench.torch  # first, since it works only with its own copies of CUDA's libraries
        self._method, self._library = bench.method, ctypes.CDLL(str(path))
        for name in ("begin", "run", "end", "note"):
            getattr(self._library, f"peer_{name}").restype = ctypes.c_char_p

    def _call(self, name: str, *arguments: object) -> None:
        if failure := getattr(self._library, f"peer_{name}")(*arguments):
            raise RuntimeError(failure.decode())

    def _time(self, calls: int) -> float:
        start = time.perf_counter()
        self._call("run", ctypes.c_int64(calls))
        return (time.perf_counter() - start) / calls

    def measure(self, arrays: Sequence[Array], numbers: Sequence[int], result: Array) -> Measurement:
        """`arrays` are contiguous, and `result` is one to fill."""
        addresses = np.array([array.ctypes.data for array in arrays], np.uintp)
        self._call("begin", addresses.ctypes, np.array(numbers, np.int64).ctypes)
        self._time(1)  # loads the kernels
        (seconds,) = sample_in_turn([self._time], self._method)
        self._call("end", result.ctypes)
        return Measurement(seconds, result, self._library.peer_note().decode())


def load(bench: Bench, name: str) -> Library | None:
    """The peer of this name, or None if it was left out or could not be built."""
    if not (bench.on_gpu and bench.runs(name)):
        return None
    path = built(bench.build.resolve() / "peers") / f"{name.lower()}.so"
    if not path.exists():
        print(f"bench/compare: {name} is left out; it needs make, and see {path.parent}.log", file=sys.stderr)
        return None
    return Library(bench, path)
