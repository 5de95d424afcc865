"""PyTorch's first calls, each in a new process whose caches are empty."""

import contextlib
import importlib
import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from harness.bench import COLD_SAMPLES, Bench

Result = TypeVar("Result")


def import_torch(environment: Mapping[str, str], device: str) -> None:
    os.environ.update(environment)
    torch = importlib.import_module("torch")
    torch.backends.cudnn.allow_tf32 = False
    torch.zeros(1, device=device).item()


def samples_of(bench: Bench, function: Callable[..., Result], *arguments: object) -> list[Result]:
    """What a module's function gives in each process. They start side by side, and then run it one at a time."""
    with contextlib.ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        processes = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in range(COLD_SAMPLES)]
        for started in [each.submit(import_torch, bench.empty_caches(), bench.torch_device) for each in processes]:
            started.result()
        return [each.submit(function, *arguments).result() for each in processes]
