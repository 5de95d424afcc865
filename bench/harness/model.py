"""What a suite describes, and what measuring it gives."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Measurement:
    seconds: Sequence[float]  # of one call, in each sample
    result: Array
    note: str = ""
    baseline: "Measurement | None" = None  # of the same program on another build of the library


@dataclass(frozen=True)
class Contender:
    """One library's way to do a case. A name that starts with "Tenon" is Tenon's, and any other is a peer's."""

    name: str
    measure: Callable[[], Measurement]
    tolerance: float | None = None  # in place of the case's
    reference: Callable[[], Any] | None = None  # likewise


def fastest(name: str, ways: Mapping[str, Callable[[], Measurement]]) -> Contender:
    """A peer at the best of its configurations. The note names that one, and any that failed."""

    def measure() -> Measurement:
        measured, failures = {}, []
        for label, way in ways.items():
            try:
                measured[label] = way()
            except RuntimeError as failure:  # a library may not support each of them on every device
                failures.append(f"{label} failed: {failure}".splitlines()[0])
        if not measured:
            raise RuntimeError("; ".join(failures))
        label, best = min(measured.items(), key=lambda pair: statistics.median(pair[1].seconds))
        return replace(best, note=", ".join(filter(None, [label, best.note, *failures])))

    return Contender(name, measure)


@dataclass(frozen=True)
class Case:
    """One piece of work. Speeds are given relative to its first contender.

    `reference` gives the right result, best in f64. An error is |result - reference| / |reference| in the 2-norm, or
    for integers the share of elements that differ. `error` replaces that measure, and `reference` may then be None.
    """

    name: str
    contenders: Sequence[Contender]
    reference: Callable[[], Any] | None
    tolerance: float
    bytes: float = 0  # that one call must move, for a rate in GB/s
    flops: float = 0  # or its operations, for a rate in TFLOP/s
    error: Callable[[Array], float] | None = None
    items: int = 1  # such as tokens, in one call; times are given for one of them
    mean: str = ""  # the name of a further case: the geometric mean of the times of all that name it


@dataclass(frozen=True)
class Row:
    """One contender's outcome in one case. With a `failure` its time means nothing."""

    suite: str
    case: str
    contender: str
    median: float = 0
    spread: float = 0  # the distance between the quartiles, over the median
    error: float = 0
    bytes: float = 0
    flops: float = 0
    note: str = ""
    failure: str = ""
    baseline: float = 0  # the median with another build of the library

    @property
    def is_tenon(self) -> bool:
        return self.contender.startswith("Tenon")


@dataclass(frozen=True)
class Report:
    device: str
    software: Sequence[str]
    rows: Sequence[Row]
    kind: str = ""  # of the device: "gpu", "host" or "other"
