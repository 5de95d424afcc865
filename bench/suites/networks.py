"""The examples' networks beside PyTorch's, on a GPU or on `host`: training steps and ResNet-50, with random weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement
from models.vision import (
    BATCH,
    Model,
    RandomWeights,
    Weights,
    cnn,
    cnn_weights,
    mlp,
    mlp_weights,
    resnet,
    resnet_weights,
)

CHECKED_STEPS = 4
RESNET_FLOPS = 8.18e9


class TorchRun:
    """A model in PyTorch, with its own copy of the weights and the input."""

    def __init__(self, bench: Bench, model: Model, weights: Weights, x: Array, dtype: Any) -> None:
        self.torch, self.model = bench.torch, model
        self.weights = {name: self.placed(bench.to_torch(array), dtype) for name, array in weights.items()}
        self.x = self.placed(bench.to_torch(x), dtype)

    def placed(self, tensor: Any, dtype: Any) -> Any:
        last = dtype == self.torch.float16 and tensor.dim() == 4
        return tensor.to(
            dtype, copy=True, memory_format=self.torch.channels_last if last else self.torch.preserve_format
        )

    def logits(self) -> Any:
        with self.torch.inference_mode():
            return self.model(self.torch.nn.functional, self.weights, self.x, False)

    def trainer(self, labels: Any, **options: bool) -> Callable[[], None]:
        f = self.torch.nn.functional
        trained = [weight.requires_grad_() for name, weight in self.weights.items() if "running" not in name]
        adam = self.torch.optim.Adam(trained, 1e-3, **options)

        def step() -> None:
            adam.zero_grad()
            f.cross_entropy(self.model(f, self.weights, self.x, True), labels).backward()
            adam.step()

        return step


def with_peak(
    bench: Bench, prepare: Callable[[], tuple[Callable[[], Any], Callable[[], Any]]], calls: int
) -> Contender:
    """Eager PyTorch. `prepare` gives the timed call and what to check. The peak is that of one more call, when cuDNN
    has stopped trying algorithms, less what was allocated before `prepare`."""

    def measure() -> Measurement:
        cuda = bench.torch.cuda
        before = cuda.memory_allocated() if bench.on_gpu else 0
        call, result = prepare()
        measurement = bench.torch_peer("PyTorch", call, result=result, checked_calls=calls).measure()
        if not bench.on_gpu:
            return measurement
        cuda.reset_peak_memory_stats()
        call()
        return replace(measurement, note=f"peak {(cuda.max_memory_allocated() - before) / 1e6:.1f} MB")

    return Contender("PyTorch", measure)


def training_case(bench: Bench, name: str, workload: str, model: Model, weights: RandomWeights, x: Array) -> Case:
    """What is checked is the logits after a few steps on one batch."""
    torch = bench.torch
    labels = np.random.default_rng(1).integers(0, 10, BATCH)

    def prepare(dtype: Any = torch.float32, **options: bool) -> tuple[Callable[[], Any], Callable[[], Any]]:
        run = TorchRun(bench, model, weights, x, dtype)
        return run.trainer(bench.to_torch(labels), **options), run.logits

    def reference() -> Any:
        step, logits = prepare(torch.float64)
        for _ in range(CHECKED_STEPS):
            step()
        return logits()

    def as_graph() -> Measurement:
        step, logits = prepare(capturable=True, fused=True)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            step()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        return bench.torch_peer("", graph.replay, result=logits, checked_calls=CHECKED_STEPS - 1).measure()

    path = weights.saved(bench.folder / "weights.safetensors")
    contenders = [
        bench.tenon("networks", workload, [x, labels], text=path, checked_calls=CHECKED_STEPS),
        with_peak(bench, prepare, CHECKED_STEPS),
    ]
    if bench.on_gpu and bench.wants("PyTorch, CUDA graph"):
        contenders.append(Contender("PyTorch, CUDA graph", as_graph))
    return Case(name, contenders, reference, 1e-3)


def resnet_case(bench: Bench, weights: RandomWeights, path: str, batch: int, half: bool) -> Case:
    torch = bench.torch
    x = bench.random([batch, 3, 224, 224])

    def prepare() -> tuple[Callable[[], Any], Callable[[], Any]]:
        run = TorchRun(bench, resnet, weights, x, torch.float16 if half else torch.float32)
        return run.logits, run.logits

    contenders = [
        bench.tenon("networks", "resnet", [x], text=path, cast="f16" if half else ""),
        with_peak(bench, prepare, 1),
    ]
    return Case(
        f"ResNet-50 forward, {'f16' if half else 'f32'}, batch {batch}",
        contenders,
        lambda: TorchRun(bench, resnet, weights, x, torch.float64).logits(),
        5e-3 if half else 1e-5,
        flops=batch * RESNET_FLOPS,
    )


def cases(bench: Bench) -> Iterator[Case]:
    torch = bench.torch
    if not torch:
        return
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    pixels = np.random.default_rng(2).integers(0, 256, (BATCH, 28, 28)).astype(np.float32)
    rows = pixels.reshape(BATCH, -1) / 255
    yield training_case(bench, "training step, 784-256-10, batch 128", "mlp_step", mlp, mlp_weights(), rows)
    yield training_case(bench, "training step, CNN, batch 128", "cnn_step", cnn, cnn_weights(), pixels)

    weights = resnet_weights()
    path = weights.saved(bench.folder / "resnet.safetensors")
    for batch, half in [(1, False), (64, False), (64, True)] if bench.on_gpu else [(1, False)]:
        yield resnet_case(bench, weights, path, batch, half)
