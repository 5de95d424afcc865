"""CLBlast's f32 products as a peer, through its C interface, on the OpenCL device that Tenon is on."""

import contextlib
import ctypes.util
import math
from collections.abc import Iterator
from ctypes import CDLL, byref, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p, create_string_buffer
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.model import Array, Contender, Measurement
from harness.timing import take_samples

ALL_DEVICES, DEVICE_NAME, COPY_HOST_MEMORY = 0xFFFFFFFF, 0x102B, 1 << 5
ROW_MAJOR, AS_STORED, TRANSPOSED = 101, 111, 112


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"OpenCL or CLBlast gave status {status}")


def find_device(opencl: CDLL, name: str) -> c_void_p:
    platforms, devices = (c_void_p * 64)(), (c_void_p * 64)()
    check(opencl.clGetPlatformIDs(len(platforms), platforms, None))
    for platform in (each for each in platforms if each):
        count = c_uint()
        opencl.clGetDeviceIDs(c_void_p(platform), c_uint64(ALL_DEVICES), len(devices), devices, byref(count))
        for device in map(c_void_p, devices[: count.value]):
            found = create_string_buffer(1024)
            check(opencl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(found)), found, None))
            if found.value.decode().strip() == name:
                return device
    raise RuntimeError(f"no OpenCL device is called {name}")


class Peer:
    """Close it to release the device."""

    def __init__(self, bench: Bench, library: str) -> None:
        self._method = bench.method
        self._opencl, self._clblast = CDLL(ctypes.util.find_library("OpenCL")), CDLL(library)
        device = find_device(self._opencl, str(bench.device["name"]))
        self._context = self._create("clCreateContext", None, 1, byref(device), None, None)
        self._queue = self._create("clCreateCommandQueue", self._context, device, c_uint64(0))

    def _create(self, function: str, *arguments: Any) -> c_void_p:
        status = c_int()
        call = getattr(self._opencl, function)
        call.restype = c_void_p
        created = c_void_p(call(*arguments, byref(status)))
        check(status.value)
        return created

    @contextlib.contextmanager
    def _buffer(self, array: Array) -> Iterator[c_void_p]:
        memory = self._create(
            "clCreateBuffer", self._context, c_uint64(COPY_HOST_MEMORY), c_size_t(array.nbytes), array.ctypes
        )
        try:
            yield memory
        finally:
            self._opencl.clReleaseMemObject(memory)

    def _multiply(self, arrays: list[Array], memories: list[c_void_p], transposed: tuple[bool, bool]) -> None:
        *batch, m, n = arrays[2].shape
        k = arrays[0].shape[-2 if transposed[0] else -1]
        a, b, c = (
            [memory, c_size_t(0), c_size_t(array.shape[-1])] + [c_size_t(math.prod(array.shape[1:])) for _ in batch]
            for array, memory in zip(arrays, memories, strict=True)
        )
        function = self._clblast.CLBlastSgemmStridedBatched if batch else self._clblast.CLBlastSgemm
        forms = [ROW_MAJOR, *(TRANSPOSED if flag else AS_STORED for flag in transposed), *map(c_size_t, (m, n, k))]
        check(function(*forms, c_float(1), *a, *b, c_float(0), *c, *map(c_size_t, batch), byref(self._queue), None))

    def product(self, a: Array, b: Array, transposed: tuple[bool, bool]) -> Contender:
        """The product of dense matrices, or of stacks of them along one axis."""

        def measure() -> Measurement:
            shape = *a.shape[:-2], a.shape[-1 if transposed[0] else -2], b.shape[-2 if transposed[1] else -1]
            result = np.zeros(shape, np.float32)
            with contextlib.ExitStack() as stack:
                memories = [stack.enter_context(self._buffer(array)) for array in (a, b, result)]

                def call() -> None:
                    self._multiply([a, b, result], memories, transposed)

                call()
                whole = c_size_t(0), c_size_t(result.nbytes), result.ctypes
                check(self._opencl.clEnqueueReadBuffer(self._queue, memories[2], 1, *whole, 0, None, None))
                seconds = take_samples(call, lambda: check(self._opencl.clFinish(self._queue)), self._method)
            return Measurement(seconds, result)

        return Contender("CLBlast, untuned", measure)

    def close(self) -> None:
        self._clblast.CLBlastClearCache()
        self._opencl.clReleaseCommandQueue(self._queue)
        self._opencl.clReleaseContext(self._context)


@contextlib.contextmanager
def opened(bench: Bench) -> Iterator[Peer | None]:
    """The peer, or None if CLBlast is not installed or was left out."""
    library = ctypes.util.find_library("clblast") if bench.runs("CLBlast") else None
    with contextlib.closing(Peer(bench, library)) if library else contextlib.nullcontext() as peer:
        yield peer
