"""The wait for the first result of a fused chain that no cache has seen, once the device is open and holds the inputs.

Each sample has a process and empty cache folders of its own. The first chain also pays for starting the compiler.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from harness import Array, Bench, Case
from harness.bench import COLD_SAMPLES, joined
from harness.model import Contender, Measurement

COUNT = 1 << 20

PEER = """
import json, sys, time
import numpy as np, torch
device, output, *paths = sys.argv[1:]
inputs = [torch.from_numpy(np.load(path)).to(device) for path in paths]
chains = (lambda x, y, z: torch.relu(2 * x + y * z - 1) * torch.sigmoid(x),
          lambda x, y, z: torch.relu(2 * x + y * z - 1) * torch.tanh(x))
seconds, results = [], []
for chain in chains:
    start = time.perf_counter()
    results.append(torch.compile(chain)(*inputs))
    if device == "cuda":
        torch.cuda.synchronize()
    seconds.append(time.perf_counter() - start)
np.save(output, torch.stack(results).cpu().numpy())
print(json.dumps(seconds))
"""


def compile_with_torch(bench: Bench, inputs: Sequence[Array]) -> list[Measurement]:
    output = bench.folder / "compiled.npy"
    arguments = ["cuda" if bench.on_gpu else "cpu", str(output), *(str(bench.file_of(array)) for array in inputs)]
    environment = {**os.environ, **bench.empty_caches()}
    reply = subprocess.check_output([sys.executable, "-c", PEER, *arguments], env=environment, text=True)
    times = json.loads(reply.splitlines()[-1])
    return [Measurement([seconds], result) for seconds, result in zip(times, np.load(output), strict=True)]


def cases(bench: Bench) -> Iterator[Case]:
    if bench.on_host:
        return
    inputs = [bench.random([COUNT], seed) for seed in range(3)]
    x, y, z = (array.astype(np.float64) for array in inputs)
    compiled = cache(lambda: [compile_with_torch(bench, inputs) for _ in range(COLD_SAMPLES)])

    def chain_case(index: int, name: str, ending: Array) -> Case:
        contenders = [bench.tenon("transfer", ("new chain", "second chain")[index], inputs, numbers=[index], cold=True)]
        if bench.torch:
            contenders.append(Contender("torch.compile", lambda: joined([run[index] for run in compiled()])))
        return Case(name, contenders, lambda: np.maximum(2 * x + y * z - 1, 0) * ending, tolerance=1e-6)

    yield chain_case(0, "first result of a process's first chain", 1 / (1 + np.exp(-x)))
    yield chain_case(1, "first result of its second chain", np.tanh(x))
