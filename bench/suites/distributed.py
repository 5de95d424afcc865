"""CG on ranks of one thread each, against one process with as many threads; and the peak memory of a rank."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator

import numpy as np
from harness import Bench, Case
from harness.model import Contender, Measurement

SIDE, REPEATS = 100, 6


def contender(bench: Bench, name: str, ranks: int, threads: int) -> Contender:
    def measure() -> Measurement:
        command = ["mpirun", "-n", str(ranks), "--bind-to", "none", str(bench.build / "bench/poisson_ranks")]
        environment = {**os.environ, "OMP_NUM_THREADS": str(threads), "TENON_DEVICE": "host"}
        environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}  # as containers do
        reply = json.loads(subprocess.check_output([*command, str(SIDE), str(REPEATS)], env=environment))
        note = f"{reply['iterations']} iterations, {reply['megabytes']} MB a process"
        return Measurement(reply["seconds"][1:], np.array(reply["error"]), note)

    return Contender(name, measure)


def cases(bench: Bench) -> Iterator[Case]:
    if not (bench.on_host and shutil.which("mpirun") and (bench.build / "bench/poisson_ranks").exists()):
        return
    for cores in 2, 4, 8:
        if cores <= bench.device["units"]:
            contenders = [contender(bench, "Tenon, ranks", cores, 1), contender(bench, "Tenon, threads", 1, cores)]
            yield Case(
                f"Jacobi-CG, Poisson {SIDE}^3, {cores} cores: setup and solve",
                contenders,
                None,
                tolerance=1e-6,
                error=float,
            )
