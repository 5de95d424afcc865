"""How everything is timed. harness.c does the same for Tenon."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    """A sample is the mean time of calls that are queued together and then waited for, so it includes the host's
    share of the work wherever the device cannot hide it."""

    samples: int = 15
    warm_seconds: float = 0.03
    sample_seconds: float = 0.005  # at least
    limit_seconds: float = 1.0  # after which three samples are enough


def take_samples(call: Callable[[], object], wait: Callable[[], object], method: Method) -> list[float]:
    def time_calls(calls: int) -> float:
        begun = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - begun) / calls

    start, calls = time.perf_counter(), 1
    seconds = time_calls(calls)
    while time.perf_counter() - start < method.warm_seconds:
        calls = int(method.sample_seconds / seconds) + 1
        seconds = time_calls(calls)
    samples: list[float] = []
    while len(samples) < method.samples and (len(samples) < 3 or time.perf_counter() - start < method.limit_seconds):
        samples.append(time_calls(calls))
    return samples
