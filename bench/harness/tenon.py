"""The C programs that run Tenon's workloads; see harness.h."""

import contextlib
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.model import Measurement
from harness.timing import Method, sample_in_turn


class ProgramError(Exception):
    pass


class Program:
    """A running program with an open device, which `device` describes. `library` replaces its own libtenon."""

    def __init__(self, path: Path, environment: Mapping[str, str], library: Path | None = None) -> None:
        if not path.is_file():
            raise ProgramError(f"{path} is missing: build Tenon with CMake, and name the folder with --build")
        self._path = path
        if library:
            environment = {**environment, "LD_PRELOAD": str(library)}
        self._process = subprocess.Popen(
            [path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={**os.environ, **environment}
        )
        self.device = self._receive()
        if library and Path(self.device["library"]) != library:
            self.close()
            raise ProgramError(f"{path} runs on {self.device['library']}, and not on {library}")

    def _receive(self) -> dict[str, Any]:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise ProgramError(f"{self._path} ended with status {self._process.wait()}")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise ProgramError(reply["error"])
        return reply

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Mapping[str, object]) -> dict[str, Any]:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._receive()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()


@dataclass(frozen=True)
class Workload:
    """What a program is asked to do."""

    workload: str  # its name there
    inputs: Sequence[str]  # files
    numbers: Sequence[float]
    text: str
    cast: str  # a type, such as "bf16", for the float inputs
    precision: int  # a tn_precision
    checked_calls: int  # after which the result is taken


class Job:
    """A workload that a program has set up and run for its result. It times more calls, until it is closed."""

    def __init__(self, program: Program, workload: Workload, output: Path) -> None:
        self._program = program
        self.first = program.ask(asdict(workload) | {"output": str(output)})  # seconds, compiles
        self.result = np.load(output, mmap_mode="c")
        output.unlink()
        self._open = True
        self.note = ""
        self.counts: dict[str, float] = {}  # kernels and plans, for one call of the last sample

    def time(self, calls: int) -> float:
        self._open = False  # a failure ends the job
        self.counts = self._program.ask({"calls": calls})
        self._open = True
        return self.counts.pop("seconds")

    def close(self) -> None:
        if self._open:
            self._open = False
            self.note = self._program.ask({})["note"]


def counted(count: float, noun: str) -> str:
    return f"{count:.6g} {noun}{'' if count == 1 else 's'}" if count else ""


def measure_jobs(
    programs: Sequence[Program], workload: Workload, folder: Path, method: Method, items: int
) -> list[Measurement]:
    """The same workload in each program. They set it up and compile side by side, and are then timed in turn."""
    with contextlib.ExitStack() as stack:

        def begin(index: int) -> Job:
            job = Job(programs[index], workload, folder / f"result-{index}.npy")
            stack.callback(job.close)
            return job

        with ThreadPoolExecutor() as pool:
            begun = [pool.submit(begin, index) for index in range(len(programs))]
        jobs = [future.result() for future in begun]
        samples = sample_in_turn([job.time for job in jobs], method)

    def note(job: Job) -> str:
        counts = counted(job.counts["kernels"] / items, "kernel"), counted(job.counts["plans"] / items, "new plan")
        return ", ".join(filter(None, [job.note, *counts]))

    return [Measurement(seconds, job.result, note(job)) for job, seconds in zip(jobs, samples, strict=True)]


def measure_first_call(program: Program, workload: Workload, folder: Path) -> Measurement:
    with contextlib.closing(program), contextlib.closing(Job(program, workload, folder / "result.npy")) as job:
        return Measurement([job.first["seconds"]], job.result, counted(job.first["compiles"], "program"))
