"""What a suite works with: the device, inputs, and ways to make contenders."""

import importlib
import importlib.util
import itertools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from harness.model import Array, Contender, Measurement
from harness.tenon import Program
from harness.timing import Method, take_samples

PRECISIONS = ("f32", "split", "tf32")  # in the order of tn_precision


def to_array(value: Any) -> Array:
    """A NumPy array of any peer's result."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        return np.asarray(value.float() if "bfloat16" in str(value.dtype) else value)
    return np.asarray(value.get() if hasattr(value, "get") else value)


class Bench:
    def __init__(self, build: Path, spec: str | None, folder: Path, method: Method, left_out: Sequence[str]) -> None:
        self.build = build
        self.folder = folder  # for temporary files
        self.method = method
        self._left_out = [name.lower() for name in left_out]
        self._environment = {"TENON_DEVICE": spec} if spec else {}
        self._programs: dict[str, Program] = {}
        self._saved: dict[int, tuple[Array, Path]] = {}
        self._file_numbers = itertools.count()
        self.device = self.program("memory").device  # name, spec, driver, gpu, units, version
        self.software = {"Tenon": str(self.device["version"]), "numpy": np.__version__}

    @property
    def on_gpu(self) -> bool:
        return bool(self.device["gpu"])

    @property
    def on_host(self) -> bool:
        return bool(self.device["spec"] == "host")

    def wants(self, name: str) -> bool:
        """Whether a contender or a module of this name was not left out on the command line."""
        return not any(part in name.lower() for part in self._left_out)

    def module(self, name: str) -> Any:
        """A peer's module, or None if it is not installed."""
        if not self.wants(name) or importlib.util.find_spec(name) is None:
            return None
        module = importlib.import_module(name)
        self.software[name] = str(getattr(module, "__version__", ""))
        return module

    @property
    def torch(self) -> Any:
        """PyTorch, if it is installed and can use the kind of device that Tenon is on; else None."""
        torch = self.module("torch")
        return torch if torch and (not self.on_gpu or torch.cuda.is_available()) else None

    def to_torch(self, array: Array) -> Any:
        return self.torch.from_numpy(array).to("cuda" if self.on_gpu else "cpu")

    @staticmethod
    def random(shape: Sequence[int], seed: int = 0, dtype: DTypeLike = np.float32) -> Array:
        """Standard normal values, the same in every run."""
        values = np.empty(shape, np.float64 if np.dtype(dtype) == np.float64 else np.float32)

        def fill(part: int, target: Array) -> None:
            np.random.default_rng([seed, part]).standard_normal(out=target, dtype=target.dtype)

        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, itertools.count(), np.array_split(values.reshape(-1), 16)))
        return values.astype(dtype, copy=False)

    def file_of(self, array: Array | Path) -> Path:
        """An .npy file of an array, which must not change before the suite ends."""
        if isinstance(array, Path):
            return array
        if id(array) not in self._saved:
            path = self.folder / f"input-{next(self._file_numbers)}.npy"
            np.save(path, np.asarray(array, order="C"))
            self._saved[id(array)] = array, path
        return self._saved[id(array)][1]

    def program(self, name: str, environment: Mapping[str, str] | None = None) -> Program:
        """The program built from bench/NAME.c. It runs until the suite ends."""
        key = f"{name} {environment or ''}"
        if key not in self._programs or not self._programs[key].running:
            self._programs[key] = Program(self.build / "bench" / name, {**self._environment, **(environment or {})})
        return self._programs[key]

    def tenon(
        self,
        program: str,
        workload: str,
        inputs: Sequence[Array | Path] = (),
        *,
        name: str = "Tenon",
        numbers: Sequence[float] = (),
        text: str = "",
        cast: str = "",
        precision: str = "f32",
        environment: Mapping[str, str] | None = None,
        checked_calls: int = 1,
        first_call: bool = False,
        tolerance: float | None = None,
    ) -> Contender:
        """A workload of bench/PROGRAM.c, which may also be a peer's that is written in C.

        `cast` names a type, such as "bf16", for the float inputs. The result is taken after `checked_calls` calls.
        With `first_call` the time is that of the first call alone.
        """

        def measure() -> Measurement:
            output = self.folder / "result.npy"
            request = asdict(self.method) | {
                "workload": workload,
                "inputs": [str(self.file_of(array)) for array in inputs],
                "numbers": [float(number) for number in numbers],
                "text": text,
                "cast": cast,
                "precision": PRECISIONS.index(precision),
                "checked_calls": checked_calls,
                "samples": 0 if first_call else self.method.samples,
                "output": str(output),
            }
            reply = self.program(program, environment).ask(request)
            result = np.load(output, mmap_mode="r")
            output.unlink()
            if first_call:
                return Measurement([reply["first_seconds"]], result, reply["note"])
            launches = f"{reply['kernels']:g} kernel{'' if reply['kernels'] == 1 else 's'}" if reply["kernels"] else ""
            return Measurement(reply["seconds"], result, reply["note"] or launches)

        return Contender(name, measure, tolerance)

    def peer(
        self,
        name: str,
        call: Callable[[], Any],
        *,
        wait: Callable[[], object] = lambda: None,
        result: Callable[[], Any] | None = None,
        checked_calls: int = 1,
        tolerance: float | None = None,
    ) -> Contender:
        """A Python function. What is checked, after `checked_calls` calls, is its value or else that of `result`."""

        def measure() -> Measurement:
            for _ in range(checked_calls):
                value = call()
            wait()
            checked = to_array(result() if result else value).copy()
            del value
            return Measurement(take_samples(call, wait, self.method), checked)

        return Contender(name, measure, tolerance)

    def torch_peer(self, name: str, call: Callable[[], Any], **options: Any) -> Contender:
        """A peer that waits for PyTorch's device."""
        return self.peer(name, call, wait=self.torch.cuda.synchronize if self.on_gpu else lambda: None, **options)

    def end_suite(self) -> None:
        for program in self._programs.values():
            program.close()
        for _, path in self._saved.values():
            path.unlink()
        self._programs.clear()
        self._saved.clear()
