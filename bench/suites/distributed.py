"""CG on ranks of one thread each, against one process with as many threads; or on two ranks that share a GPU."""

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
        environment = {**os.environ, "OMP_NUM_THREADS": str(threads), "TENON_DEVICE": bench.device["spec"]}
        environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}  # as containers do
        reply = json.loads(subprocess.check_output([*command, str(SIDE), str(REPEATS)], env=environment))
        note = f"{reply['iterations']} iterations, {reply['megabytes']} MB a process"
        return Measurement(reply["seconds"][1:], np.array(reply["error"]), note)

    return Contender(name, measure)


def case(label: str, contenders: list[Contender]) -> Case:
    return Case(f"Jacobi-CG, Poisson {SIDE}^3, {label}: setup and solve", contenders, None, tolerance=1e-6, error=float)


def cases(bench: Bench) -> Iterator[Case]:
    if not (shutil.which("mpirun") and (bench.build / "bench/poisson_ranks").exists()):
        return
    if bench.on_gpu:
        yield case("one GPU", [contender(bench, "Tenon, two ranks", 2, 4), contender(bench, "Tenon, one rank", 1, 8)])
    for cores in 2, 4, 8:
        if bench.on_host and cores <= bench.device["units"]:
            contenders = [contender(bench, "Tenon, ranks", cores, 1), contender(bench, "Tenon, threads", 1, cores)]
            yield case(f"{cores} cores", contenders)
