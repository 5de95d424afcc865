"""Programs as a newcomer writes them, with no thought for the planner, beside PyTorch at its best."""

import importlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cache
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement, cold
from harness.bench import joined, to_array
from harness.timing import Method
from models import decoder, lstm, vision
from models.decoder import SEVEN_CALLS

# A call is TOKENS tokens. One is checked, one warms up, and seven are timed, so every library meets the same lengths,
# each once, with MIDDLE in the middle of those that are timed.
TOKENS, MIDDLE = 16, 512
FIRST = MIDDLE - 11 * TOKENS // 2
SMALL = decoder.Sizes(layers=8, width=256, heads=8, key_heads=2, hidden=1024, vocabulary=4096, capacity=576)


def decoder_cases(bench: Bench) -> Iterator[Case]:
    torch = bench.torch
    is_large = bool(bench.on_gpu and torch)  # NumPy would take too long over the large one's reference
    sizes, label, tolerance = (decoder.LLAMA_1B, "1B, f16", 1e-2) if is_large else (SMALL, "9M, f32", 1e-5)
    inputs = decoder.inputs_of(sizes, np.float16 if is_large else np.float32)

    def reference(tokens: int, first: int, growth: int) -> Any:
        if is_large:
            model = decoder.Decoder(torch, sizes, list(map(bench.to_torch, inputs)), lambda x: x.float())
        else:
            model = decoder.Decoder(np, sizes, inputs, lambda x: x.astype(np.float64))
        return model.decode(tokens, first, growth)

    def tenon(name: str, first: int, growth: int) -> Contender:
        numbers = [*astuple(sizes), TOKENS, first, growth]
        return bench.tenon("decoder", "decode", inputs, name=name, numbers=numbers, method=SEVEN_CALLS, items=TOKENS)

    def in_torch(as_graph: bool) -> Measurement:
        torch.backends.cuda.enable_cudnn_sdp(as_graph)  # cuDNN's attention plans anew for each length
        with torch.inference_mode():
            model = decoder.TorchDecoder(torch, sizes, list(map(bench.to_torch, inputs)))
            step = model.captured_step(bench, FIRST) if as_graph else None
            return bench.torch_peer("", lambda: model.decode(TOKENS, FIRST, 1, step), method=SEVEN_CALLS).measure()

    fixed = replace(tenon("Tenon, fixed length", MIDDLE - 1, 0), reference=lambda: reference(TOKENS, MIDDLE - 1, 0))
    contenders = [tenon("Tenon", FIRST, 1), fixed]
    if torch:
        contenders.append(Contender("PyTorch", lambda: in_torch(False)))
    if torch and bench.on_gpu:
        contenders.append(Contender("PyTorch, CUDA graph", lambda: in_torch(True)))
    name = f"decoder, {label}: a token, as the KV cache grows"
    yield Case(name, contenders, lambda: reference(TOKENS, FIRST, 1), tolerance, items=TOKENS)

    builder = bench.tenon("decoder", "build", inputs, numbers=[*astuple(sizes), 1, MIDDLE - 1, 0])
    yield Case(f"decoder, {label}: building a token's graph", [builder], lambda: reference(1, MIDDLE - 1, 0), tolerance)


def lstm_case(bench: Bench) -> Case:
    steps, batch, width = 128, 32, 192
    weights = [bench.random(shape, seed) / math.sqrt(width) for seed, shape in enumerate(2 * [(4 * width, width)], 1)]
    inputs = [bench.random([steps, batch, width]), *weights, bench.random([4 * width], 3) / 10]
    contenders = [bench.tenon("plain_code", "lstm", inputs), *bench.torch_peers(lambda: lstm.in_torch(bench, inputs))]
    return Case(f"LSTM's gradient, {steps} steps of {batch} x {width}", contenders, lambda: lstm.gradient(inputs), 1e-5)


def formula_case(
    bench: Bench, name: str, workload: str, inputs: Sequence[Array], formula: Callable[..., Any], moved: int
) -> Case:
    """`formula` takes NumPy or PyTorch and then the inputs, of which the first has the type to compute in."""
    torch = bench.torch
    tensors = cache(lambda: list(map(bench.to_torch, inputs)))
    contenders = [bench.tenon("plain_code", workload, inputs)]
    if torch:
        contenders.append(bench.torch_peer("PyTorch", lambda: formula(torch, *tensors())))
    if torch and bench.runs("torch.compile"):
        fused = torch.compile(formula, dynamic=False)
        contenders.append(bench.torch_peer("torch.compile", lambda: fused(torch, *tensors())))

    def reference() -> Any:
        if torch and bench.on_gpu:
            return formula(torch, tensors()[0].double(), *tensors()[1:])
        return formula(np, inputs[0].astype(np.float64), *inputs[1:])

    return Case(name, contenders, reference, 1e-5, bytes=moved)


def like(xp: Any, array: Any, model: Any) -> Any:
    return array.astype(model.dtype) if xp is np else array.to(model.dtype)


def cast_product(xp: Any, x: Any, weights: Any) -> Any:
    return like(xp, weights, x) @ x


def scaled_product(xp: Any, x: Any, codes: Any, scales: Any) -> Any:
    return (like(xp, codes, x) * scales) @ x


def packed_product(xp: Any, x: Any, packed: Any, scales: Any) -> Any:
    codes = xp.concatenate([packed & 15, packed >> 4], -1)
    return ((like(xp, codes, x) - 8) * scales).reshape(len(packed), -1) @ x


def laplacian(xp: Any, u: Any) -> Any:
    return (xp.roll(u, 1, 0) + xp.roll(u, -1, 0)) + (xp.roll(u, 1, 1) + xp.roll(u, -1, 1)) - 4 * u


def formula_cases(bench: Bench) -> Iterator[Case]:
    rows, columns = 32768 if bench.on_gpu else 4096, 4096
    x, random = bench.random([columns]), np.random.default_rng(0)
    codes = random.integers(-128, 128, (rows, columns), np.int8)
    packed = random.integers(0, 256, (rows, columns // 32, 16), np.uint8)
    halves = np.resize(bench.random([decoder.POOL], 1, np.float16), (rows, columns))
    products: list[tuple[str, str, Callable[..., Any], list[Array]]] = [
        ("f16 cast to f32", "cast", cast_product, [halves]),
        ("i8 times a scale for each row", "scaled", scaled_product, [codes, bench.random([rows, 1], 2)]),
        ("4 bits, unpacked", "packed", packed_product, [packed, bench.random([rows, columns // 32, 1], 3)]),
    ]
    for label, workload, formula, stored in products:
        name, moved = f"GEMV, {rows} x {columns}, {label}", sum(array.nbytes for array in stored)
        yield formula_case(bench, name, workload, [x, *stored], formula, moved)

    side = 8192 if bench.on_gpu else 4096
    u = bench.random([side, side])
    yield formula_case(bench, f"5-point stencil by roll, {side}^2 f32", "laplacian", [u], laplacian, 2 * u.nbytes)


def first_step_in_torch(device: str) -> Measurement:
    """Without cudnn.benchmark, whose search would only delay a first step."""
    torch = importlib.import_module("torch")
    images, labels = vision.training_batch()
    run = vision.TorchRun(torch, device, vision.cnn, vision.cnn_weights(), images, torch.float32)
    step = run.trainer(labels, fused=True)
    start = time.perf_counter()
    step()
    run.x[0, 0, 0].item()
    return Measurement([time.perf_counter() - start], to_array(run.logits()))


def first_run_case(bench: Bench) -> Case:
    """The reference is `host`, which the networks suite checks against PyTorch."""
    path = vision.cnn_weights().saved(bench.folder / "cnn.safetensors")

    def step(**options: Any) -> Contender:
        return bench.tenon("networks", "cnn_step", vision.training_batch(), text=path, **options)

    on_host = step(environment={"TENON_DEVICE": "host"}, method=Method(samples=1, warm_seconds=0))
    contenders = [step(cold=True)]
    if bench.torch:
        contenders.append(
            Contender("PyTorch", lambda: joined(cold.samples_of(bench, first_step_in_torch, bench.torch_device)))
        )
    return Case("first training step of a CNN, with empty caches", contenders, lambda: on_host.measure().result, 1e-3)


def cases(bench: Bench) -> Iterator[Case]:
    yield from decoder_cases(bench)
    yield lstm_case(bench)
    yield from formula_cases(bench)
    if not bench.on_host:
        yield first_run_case(bench)
