"""What a suite works with: the device, inputs, and ways to make contenders."""

import ctypes
import importlib
import importlib.util
import itertools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from harness.model import Array, Contender, Measurement
from harness.tenon import Program, Workload, measure_first_call, measure_jobs
from harness.timing import Method, take_samples

PRECISIONS = ("f32", "split", "tf32")  # in the order of tn_precision
CACHES = ("XDG_CACHE_HOME", "CUDA_CACHE_PATH", "POCL_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
COLD_SAMPLES = 3
SPIN_SECONDS = 0.02  # for which the idle threads of OpenMP may keep their cores


@dataclass(frozen=True)
class Settings:
    build: Path  # CMake's folder
    spec: str | None = None  # of the device
    method: Method = field(default_factory=Method)
    left_out: Sequence[str] = ()  # parts of the names of contenders and modules
    alone: bool = False  # without peers
    baseline: Path | None = None  # another libtenon, to time in turn with the build's


def keep_freed_memory(keeps: bool) -> None:
    """Makes malloc reuse large blocks, as Tenon's pool does, where it would map fresh pages for each result."""
    mallopt, trim_threshold, mmap_max = ctypes.CDLL(None).mallopt, -1, -4
    mallopt(trim_threshold, 2**31 - 1 if keeps else 128 << 10)
    mallopt(mmap_max, 0 if keeps else 65536)
    ctypes.CDLL(None).malloc_trim(0)


def joined(samples: Sequence[Measurement]) -> Measurement:
    return replace(samples[-1], seconds=[seconds for sample in samples for seconds in sample.seconds])


def to_array(value: Any) -> Array:
    """A NumPy array of any peer's result."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        return np.asarray(value.float() if "bfloat16" in str(value.dtype) else value)
    return np.asarray(value.get() if hasattr(value, "get") else value)


class Bench:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self.build, self.method = settings.build, settings.method
        self.folder = folder.resolve()  # for temporary files
        self._settings = settings
        self._libraries = [None, settings.baseline.resolve()] if settings.baseline else [None]
        self._environment = {"TENON_DEVICE": settings.spec} if settings.spec else {}
        self._programs: dict[str, Program] = {}
        self._saved: dict[int, tuple[Array, Path]] = {}
        self._shared: dict[tuple[tuple[int, ...], int], Array] = {}
        self._tensors: dict[int, tuple[Array, Any]] = {}
        self._file_numbers = itertools.count()
        self.device = self.program("memory").device  # name, spec, driver, gpu, units, version
        if self.on_host:
            self.method = replace(self.method, handover_seconds=SPIN_SECONDS)
        self.software = {"Tenon": str(self.device["version"]), "numpy": np.__version__}

    @property
    def on_gpu(self) -> bool:
        return bool(self.device["gpu"])

    @property
    def on_host(self) -> bool:
        return bool(self.device["spec"] == "host")

    def wants(self, name: str) -> bool:
        """Whether a contender or a module of this name was not left out on the command line."""
        return not any(part.lower() in name.lower() for part in self._settings.left_out)

    def runs(self, contender: str) -> bool:
        return self.wants(contender) and (contender.startswith("Tenon") or not self._settings.alone)

    def module(self, name: str) -> Any:
        """A peer's module, or None if it is not installed."""
        if not self.wants(name) or importlib.util.find_spec(name) is None:
            return None
        module = importlib.import_module(name)
        if hasattr(module, "__version__"):
            self.software[name] = str(module.__version__)
        return module

    @cached_property
    def torch(self) -> Any:
        """PyTorch, if it is installed and can use the kind of device that Tenon is on; else None."""
        torch = self.module("torch")
        if not torch or (self.on_gpu and not torch.cuda.is_available()):
            return None
        if self.on_host:
            torch.set_num_threads(self.device["units"])
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # Tenon's f32 is f32, and PyTorch's other products' too
        return torch

    @property
    def torch_device(self) -> str:
        return "cuda" if self.on_gpu else "cpu"

    def to_torch(self, array: Array) -> Any:
        return self.torch.from_numpy(array).to(self.torch_device)

    def shared_tensor(self, array: Array) -> Any:
        """The same, made once for all the suite's cases, which must not change it."""
        if id(array) not in self._tensors:
            self._tensors[id(array)] = array, self.to_torch(array)
        return self._tensors[id(array)][1]

    @staticmethod
    def random(shape: Sequence[int], seed: int = 0, dtype: DTypeLike = np.float32) -> Array:
        """Standard normal values, the same in every run."""
        values = np.empty(shape, np.float64 if np.dtype(dtype) == np.float64 else np.float32)

        def fill(part: int, target: Array) -> None:
            np.random.default_rng([seed, part]).standard_normal(out=target, dtype=target.dtype)

        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, itertools.count(), np.array_split(values.reshape(-1), 16)))
        return values.astype(dtype, copy=False)

    def shared_random(self, shape: tuple[int, ...], seed: int = 0) -> Array:
        """The same in f32, as one array for all the suite's cases, which is then saved once."""
        if (shape, seed) not in self._shared:
            self._shared[shape, seed] = self.random(shape, seed)
        return self._shared[shape, seed]

    def file_of(self, array: Array | Path) -> Path:
        """An .npy file of an array, which must not change before the suite ends."""
        if isinstance(array, Path):
            return array
        if id(array) not in self._saved:
            path = self.folder / f"input-{next(self._file_numbers)}.npy"
            np.save(path, np.asarray(array, order="C"))
            self._saved[id(array)] = array, path
        return self._saved[id(array)][1]

    def empty_caches(self) -> dict[str, str]:
        """An environment in which no compiler finds anything that it built before."""
        number = next(self._file_numbers)
        return {name: str(self.folder / f"{name}-{number}") for name in CACHES}

    def _launch(self, name: str, environment: Mapping[str, str] | None, library: Path | None) -> Program:
        return Program(self.build / "bench" / name, {**self._environment, **(environment or {})}, library)

    def program(self, name: str, environment: Mapping[str, str] | None = None, library: Path | None = None) -> Program:
        """The program built from bench/NAME.c. It runs until the suite ends."""
        key = f"{name} {environment or ''} {library}"
        if key not in self._programs or not self._programs[key].running:
            self._programs[key] = self._launch(name, environment, library)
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
        cold: bool = False,
        method: Method | None = None,
        items: int = 1,
        tolerance: float | None = None,
    ) -> Contender:
        """A workload of bench/PROGRAM.c; see `Workload` for most options, and `Case` for `items`.

        With `cold`, a sample is the first call of a new process whose caches are empty.
        """

        def first_calls(work: Workload) -> list[Measurement]:
            def sample(library: Path | None) -> Measurement:
                fresh = self._launch(program, {**(environment or {}), **self.empty_caches()}, library)
                return measure_first_call(fresh, work, self.folder)

            turns = [list(map(sample, self._libraries)) for _ in range(COLD_SAMPLES)]
            return list(map(joined, zip(*turns, strict=True)))

        def later_calls(work: Workload) -> list[Measurement]:
            with ThreadPoolExecutor() as pool:
                programs = list(pool.map(lambda library: self.program(program, environment, library), self._libraries))
            return measure_jobs(programs, work, self.folder, method or self.method, items)

        def measure() -> Measurement:
            files = [str(self.file_of(array)) for array in inputs]
            work = Workload(
                workload, files, list(map(float, numbers)), text, cast, PRECISIONS.index(precision), checked_calls
            )
            own, *others = first_calls(work) if cold else later_calls(work)
            return replace(own, baseline=others[0] if others else None)

        return Contender(name, measure, tolerance)

    def peer(
        self,
        name: str,
        call: Callable[[], Any],
        *,
        wait: Callable[[], object] = lambda: None,
        result: Callable[[], Any] | None = None,
        checked_calls: int = 1,
        method: Method | None = None,
        tolerance: float | None = None,
    ) -> Contender:
        """A Python function. What is checked, after `checked_calls` calls, is its value or else that of `result`."""

        def measure() -> Measurement:
            for _ in range(checked_calls):
                value = call()
            wait()
            checked = to_array(result() if result else value).copy()
            del value
            return Measurement(take_samples(call, wait, method or self.method), checked)

        return Contender(name, measure, tolerance)

    def torch_peer(self, name: str, call: Callable[[], Any], **options: Any) -> Contender:
        """A peer that waits for PyTorch's device."""
        return self.peer(name, call, wait=self.torch.cuda.synchronize if self.on_gpu else lambda: None, **options)

    def captured(self, call: Callable[[], Any]) -> Callable[[], Any]:
        """`call` as a CUDA graph. It runs once beforehand, for cuDNN's search and the libraries' workspaces."""
        cuda = self.torch.cuda
        cuda.synchronize()
        with cuda.stream(cuda.Stream()):
            call()
        cuda.synchronize()
        graph = cuda.CUDAGraph()
        with cuda.graph(graph):
            value = call()

        def replay(_owner_of_the_inputs: object = call) -> Any:
            graph.replay()
            return value

        return replay

    def torch_peers(self, prepare: Callable[[], Callable[[], Any]], name: str = "PyTorch") -> list[Contender]:
        """PyTorch, if it is installed, and on a GPU its CUDA graph too. `prepare` gives a call that changes nothing."""
        if not self.torch:
            return []
        eager = Contender(name, lambda: self.torch_peer("", prepare()).measure())
        graph = Contender(f"{name}, CUDA graph", lambda: self.torch_peer("", self.captured(prepare())).measure())
        return [eager, graph] if self.on_gpu else [eager]

    def end_suite(self) -> None:
        for program in self._programs.values():
            program.close()
        for _, path in self._saved.values():
            path.unlink()
        self._programs.clear()
        self._saved.clear()
        self._shared.clear()
        self._tensors.clear()
