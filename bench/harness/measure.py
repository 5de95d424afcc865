"""Runs a case's contenders, and checks their results."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np

from harness.bench import Bench, to_array
from harness.model import Array, Case, Contender, Measurement, Row
from harness.timing import await_idle_threads

CHUNK = 1 << 18


def relative_error(result: Array, reference: Array) -> float:
    if result.shape != reference.shape:
        raise ValueError(f"the result has shape {result.shape}, not {reference.shape}")
    if reference.dtype.kind == "c":
        result, reference = np.stack((result.real, result.imag)), np.stack((reference.real, reference.imag))
    if reference.dtype.kind != "f":
        return float(np.mean(result != reference))
    got, expected = result.reshape(-1), reference.reshape(-1)

    def squares(start: int) -> tuple[float, float]:
        part = expected[start : start + CHUNK].astype(np.float64)
        return float(np.square(got[start : start + CHUNK] - part).sum()), float(np.square(part).sum())

    with ThreadPoolExecutor() as pool:
        difference, size = np.sum(list(pool.map(squares, range(0, expected.size, CHUNK))), axis=0)
    return math.sqrt(difference / size if size else difference)


def geometric_means(name: str, cases: Sequence[Sequence[Row]]) -> Iterator[Row]:
    """A row for each contender that succeeded in every one of the cases."""
    for first in cases[0]:
        rows = [row for case in cases for row in case if row.contender == first.contender and not row.failure]
        if len(rows) == len(cases):
            median = statistics.geometric_mean(row.median for row in rows)
            spread, error = statistics.fmean(row.spread for row in rows), max(row.error for row in rows)
            yield Row(first.suite, name, first.contender, median, spread, error)


def measure_row(row: Row, case: Case, contender: Contender, reference: Callable[[], Array]) -> Row:
    expected = to_array(contender.reference()) if contender.reference else reference()
    tolerance = case.tolerance if contender.tolerance is None else contender.tolerance

    def error_of(measurement: Measurement) -> float:
        return case.error(measurement.result) if case.error else relative_error(measurement.result, expected)

    await_idle_threads()
    measurement = contender.measure()
    error = error_of(measurement)
    if not error <= tolerance:
        return replace(row, failure=f"wrong result: its error is {error:.1e}, and the limit {tolerance:.1e}")
    low, median, high = (float(value) / case.items for value in np.percentile(measurement.seconds, [25, 50, 75]))
    row = replace(row, median=median, spread=(high - low) / median, error=error, note=measurement.note)
    if not measurement.baseline:
        return row
    if not error_of(measurement.baseline) <= tolerance:
        return replace(row, note=f"{row.note}; the other build's result is wrong")
    return replace(row, baseline=statistics.median(measurement.baseline.seconds) / case.items)


def measure_case(bench: Bench, suite: str, case: Case) -> Iterator[Row]:
    reference = cache(lambda: to_array(case.reference()) if case.reference else np.empty(0))
    for contender in filter(lambda each: bench.runs(each.name), case.contenders):
        row = Row(suite, case.name, contender.name, bytes=case.bytes, flops=case.flops)
        try:
            yield measure_row(row, case, contender, reference)
        except Exception as failure:  # a peer may raise anything, and the others must still run
            yield replace(row, failure=f"{type(failure).__name__}: {failure}".splitlines()[0])
