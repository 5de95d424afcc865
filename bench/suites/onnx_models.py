"""Imported ONNX models: on `host` beside ONNX Runtime, and on a GPU beside the same networks in PyTorch.

`host` runs the published files. A GPU runs exports of the same networks with random weights, and so needs no download.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement, fastest
from models.published import MODELS, Inputs, Model

LENGTH = 128  # of a sentence, in tokens or phonemes


def imported(bench: Bench, model: Model, inputs: Inputs, half: bool = False) -> Contender:
    """The file is made only if the case is run."""

    def measure() -> Measurement:
        options: dict[str, Any] = {"numbers": [16 if half else 32], "cast": "f16" if half else ""}
        return bench.tenon("onnx", "model", list(inputs.values()), text=str(model.file()), **options).measure()

    return Contender("Tenon", measure)


def example(bench: Bench, model: Model, inputs: Inputs, half: bool = False) -> list[Contender]:
    """The ResNet that is written in C, with the same weights."""

    def measure() -> Measurement:
        path = bench.folder / "resnet.safetensors"
        bench.module("safetensors.torch").save_file(model.network().inner.state_dict(), path)
        cast = "f16" if half else ""
        return bench.tenon("networks", "resnet", list(inputs.values()), text=str(path), cast=cast).measure()

    return [Contender("Tenon, written in C", measure)] if model.name == "ResNet-50" else []


def host_case(bench: Bench, runtime: Any, model: Model) -> Case:
    inputs = model.inputs(1, LENGTH)

    def session() -> Callable[[], Array]:
        options = runtime.SessionOptions()
        options.intra_op_num_threads = bench.device["units"]
        opened = runtime.InferenceSession(model.file(), options, providers=["CPUExecutionProvider"])
        return lambda: opened.run(None, inputs)[0]

    peer = Contender("ONNX Runtime", lambda: bench.peer("", session()).measure())
    # One rounding to 8 bits that falls the other way moves the result as much; see tests/onnx/check_published.py.
    tolerance = 0.15 if "quantised" in model.name else 1e-4
    contenders = [imported(bench, model, inputs), *example(bench, model, inputs), peer]
    return Case(f"{model.name}, batch 1", contenders, lambda: session()(), tolerance, mean="all models")


def gpu_case(bench: Bench, model: Model, network: Callable[[], Any], batch: int, half: bool) -> Case:
    torch, inputs = bench.torch, model.inputs(batch, LENGTH)

    def call(dtype: Any, layout: Any = torch.contiguous_format) -> Callable[[], Any]:
        def placed(array: Array) -> Any:
            t = bench.to_torch(array)
            t = t.to(dtype) if np.issubdtype(array.dtype, np.floating) else t
            return t.contiguous(memory_format=layout) if t.ndim == 4 else t

        module = deepcopy(network()).to(bench.torch_device, dtype, memory_format=layout)
        return partial(module, *map(placed, inputs.values()))

    def as_graph(layout: Any) -> Measurement:
        return bench.torch_peer("", bench.captured(call(torch.float16 if half else torch.float32, layout))).measure()

    ways = {"": partial(as_graph, torch.contiguous_format)}
    if "pixel_values" in inputs:
        ways["channels last"] = partial(as_graph, torch.channels_last)
    return Case(
        f"{model.name}, {'f16' if half else 'f32'}, batch {batch}",
        [
            imported(bench, model, inputs, half),
            *example(bench, model, inputs, half),
            fastest("PyTorch, CUDA graph", ways),
        ],
        lambda: call(torch.float32)(),
        2e-2 if half else 1e-4,
        mean="all models",
    )


def cases(bench: Bench) -> Iterator[Case]:
    if not ((bench.build / "bench" / "onnx").exists() and bench.torch and bench.module("transformers")):
        return
    if bench.on_gpu:
        for model in (replace(model, trained=False) for model in MODELS if model.source):
            network = cache(model.network)
            for batch, half in product([1, 32], [False, True]):
                yield gpu_case(bench, model, network, batch, half)
    elif bench.on_host and (runtime := bench.module("onnxruntime")):
        yield from (host_case(bench, runtime, model) for model in MODELS)
