"""How everything is timed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Timer: TypeAlias = Callable[[int], float]  # makes so many calls, waits for them, and gives their mean time


@dataclass(frozen=True)
class Method:
    """A sample is the mean time of calls that are queued together and then waited for, so it includes the host's
    share of the work wherever the device cannot hide it."""

    samples: int = 15
    warm_seconds: float = 0.03
    sample_seconds: float = 0.005  # at least
    limit_seconds: float = 1.0  # after which three samples are enough
    handover_seconds: float = 0.0  # for which another process's idle threads may go on spinning
    patience_seconds: float = 0.0  # for which to wait, if another process has work on the device


def timer_of(call: Callable[[], object], wait: Callable[[], object]) -> Timer:
    def timer(calls: int) -> float:
        begun = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - begun) / calls

    return timer


def calls_for(seconds: float, method: Method) -> int:
    return int(method.sample_seconds / seconds) + 1


def warm_up(timer: Timer, method: Method) -> int:
    """Gives the number of calls for a sample."""
    start, calls = time.perf_counter(), 1
    seconds = timer(calls)
    while time.perf_counter() - start < method.warm_seconds:
        calls = calls_for(seconds, method)
        seconds = timer(calls)
    return calls


def await_device(timer: Timer, method: Method) -> None:
    """While a GPU is shared, each wait lasts a time slice of some milliseconds, however few the calls."""
    shortest_slice, longest_slice = 0.0004, 0.02
    end = time.perf_counter() + method.patience_seconds
    while time.perf_counter() < end and shortest_slice < (one := timer(1)) < longest_slice and timer(4) < 0.7 * one:
        pass


def await_idle_threads() -> None:
    """Those of NumPy's OpenBLAS spin for a tenth of a second after a call, on cores that the next contender needs."""
    nap, patience = 0.01, 1.0
    end = time.perf_counter() + patience
    while time.perf_counter() < end:
        used = time.process_time()
        time.sleep(nap)
        if time.process_time() - used < nap / 10:
            return


def take_over(timer: Timer, calls: int, method: Method) -> None:
    """Takes the device and its caches back from another process."""
    end = time.perf_counter() + method.handover_seconds
    if calls > 1:
        timer(calls)
    while time.perf_counter() < end:
        timer(calls)


def sample(timer: Timer, calls: int, method: Method) -> tuple[float, int]:
    """Gives the time, and the number of calls, which grows if a disturbed warm-up made it far too small."""
    seconds = timer(calls)
    while calls * seconds < method.sample_seconds / 2:
        calls = calls_for(seconds, method)
        seconds = timer(calls)
    return seconds, calls


def sample_in_turn(timers: Sequence[Timer], method: Method) -> list[list[float]]:
    """The samples of each timer. They take turns, so that a machine's drift affects all alike."""
    await_device(timers[0], method)
    calls = [warm_up(timer, method) for timer in timers]
    samples: list[list[float]] = [[] for _ in timers]
    end = time.perf_counter() + method.limit_seconds * len(timers)
    for turn in range(method.samples):
        if turn >= 3 and time.perf_counter() > end:
            break
        for index, timer in enumerate(timers):
            if len(timers) > 1:
                take_over(timer, calls[index], method)
            seconds, calls[index] = sample(timer, calls[index], method)
            samples[index].append(seconds)
    return samples


def take_samples(call: Callable[[], object], wait: Callable[[], object], method: Method) -> list[float]:
    return sample_in_turn([timer_of(call, wait)], method)[0]
