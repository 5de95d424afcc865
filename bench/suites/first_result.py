"""The wait for the first result of a fused chain that no cache has seen, once the device is open and holds the inputs.

Each sample has a process and empty cache folders of its own. The first chain also pays for starting the compiler.
"""

import importlib
import time
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement, cold
from harness.bench import joined

COUNT = 1 << 20


def compile_with_torch(device: str, arrays: Sequence[Array]) -> list[Measurement]:
    torch = importlib.import_module("torch")
    inputs = [torch.from_numpy(array).to(device) for array in arrays]

    def first_call(chain: Any) -> Measurement:
        start = time.perf_counter()
        result = torch.compile(chain)(*inputs)
        result[0].item()
        return Measurement([time.perf_counter() - start], result.cpu().numpy())

    return [
        first_call(lambda x, y, z: torch.relu(2 * x + y * z - 1) * torch.sigmoid(x)),
        first_call(lambda x, y, z: torch.relu(2 * x + y * z - 1) * torch.tanh(x)),
    ]


def cases(bench: Bench) -> Iterator[Case]:
    if bench.on_host:
        return
    inputs = [bench.random([COUNT], seed) for seed in range(3)]
    x, y, z = (array.astype(np.float64) for array in inputs)
    compiled = cache(lambda: cold.samples_of(bench, compile_with_torch, bench.torch_device, inputs))

    def chain_case(index: int, name: str, ending: Array) -> Case:
        contenders = [bench.tenon("transfer", ("new chain", "second chain")[index], inputs, numbers=[index], cold=True)]
        if bench.torch:
            contenders.append(Contender("torch.compile", lambda: joined([run[index] for run in compiled()])))
        return Case(name, contenders, lambda: np.maximum(2 * x + y * z - 1, 0) * ending, tolerance=1e-6)

    yield chain_case(0, "first result of a process's first chain", 1 / (1 + np.exp(-x)))
    yield chain_case(1, "first result of its second chain", np.tanh(x))
