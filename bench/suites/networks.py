"""The examples' networks beside PyTorch's, on a GPU or on `host`: training steps and ResNet-50, with random weights."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement

Weights: TypeAlias = Mapping[str, Any]
Model: TypeAlias = Callable[[Any, Weights, Any, bool], Any]  # of torch.nn.functional, weights, an input and `training`

BATCH = 128
CHECKED_STEPS = 4
STAGES = ((256, 3), (512, 4), (1024, 6), (2048, 3))  # widths and depths
RESNET_FLOPS = 8.18e9


def normalised(f: Any, w: Weights, name: str, x: Any, training: bool) -> Any:
    parts = (w[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
    return f.batch_norm(x, *parts, training)


def mlp(f: Any, w: Weights, x: Any, _training: bool) -> Any:
    return f.linear(f.relu(f.linear(x, w["fc1.weight"], w["fc1.bias"])), w["fc2.weight"], w["fc2.bias"])


def cnn(f: Any, w: Weights, x: Any, training: bool) -> Any:
    x = x.unsqueeze(1) / 255
    for i in (1, 2):
        x = normalised(f, w, f"norm{i}", f.conv2d(x, w[f"conv{i}.weight"], padding=1), training)
        x = f.max_pool2d(f.relu_(x), 2)
    return mlp(f, w, x.flatten(1), training)


def resnet_blocks() -> Iterator[tuple[str, int, int, int]]:
    """The name, input width, output width and stride of each."""
    before = 64
    for stage, (width, depth) in enumerate(STAGES):
        for i in range(depth):
            yield f"resnet.encoder.stages.{stage}.layers.{i}", before, width, 2 if stage > 0 and i == 0 else 1
            before = width


def resnet(f: Any, w: Weights, x: Any, training: bool) -> Any:
    def layer(name: str, x: Any, stride: int = 1) -> Any:
        filters = w[f"{name}.convolution.weight"]
        x = f.conv2d(x, filters, None, stride, filters.shape[-1] // 2)
        return normalised(f, w, f"{name}.normalization", x, training)

    x = f.max_pool2d(f.relu_(layer("resnet.embedder.embedder", x, 2)), 3, 2, 1)
    for name, before, width, stride in resnet_blocks():
        y = f.relu_(layer(f"{name}.layer.0", x))
        y = f.relu_(layer(f"{name}.layer.1", y, stride))
        y = layer(f"{name}.layer.2", y)
        x = f.relu_(y.add_(layer(f"{name}.shortcut", x, stride) if before != width else x))
    return f.linear(f.adaptive_avg_pool2d(x, 1).flatten(1), w["classifier.1.weight"], w["classifier.1.bias"])


class RandomWeights(dict[str, Array]):
    """Weights that keep a signal's size."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def add_product(self, name: str, *shape: int) -> None:
        values = self.rng.standard_normal(shape, np.float32)
        self[f"{name}.weight"] = values * math.sqrt(1 / math.prod(shape[1:]))

    def add_linear(self, name: str, outputs: int, inputs: int) -> None:
        self.add_product(name, outputs, inputs)
        self[f"{name}.bias"] = self.rng.uniform(-0.1, 0.1, outputs).astype(np.float32)

    def add_norm(self, name: str, channels: int) -> None:
        for part, middle in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            self[f"{name}.{part}"] = self.rng.uniform(middle - 0.2, middle + 0.2, channels).astype(np.float32)

    def add_layer(self, name: str, outputs: int, inputs: int, side: int) -> None:
        self.add_product(f"{name}.convolution", outputs, inputs, side, side)
        self.add_norm(f"{name}.normalization", outputs)

    def saved(self, path: Path) -> str:
        """Writes a safetensors file, which needs no package beyond those that the other suites use."""
        header, start = {}, 0
        for name, array in self.items():
            header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": [start, start + array.nbytes]}
            start += array.nbytes
        text = json.dumps(header).encode()
        path.write_bytes(b"".join([len(text).to_bytes(8, "little"), text, *(a.tobytes() for a in self.values())]))
        return str(path)


def mlp_weights(inputs: int = 784, hidden: int = 256) -> RandomWeights:
    weights = RandomWeights()
    weights.add_linear("fc1", hidden, inputs)
    weights.add_linear("fc2", 10, hidden)
    return weights


def cnn_weights() -> RandomWeights:
    weights = mlp_weights(3136, 128)
    for i, (inputs, outputs) in enumerate([(1, 32), (32, 64)], start=1):
        weights.add_product(f"conv{i}", outputs, inputs, 3, 3)
        weights.add_norm(f"norm{i}", outputs)
    return weights


def resnet_weights() -> RandomWeights:
    weights = RandomWeights()
    weights.add_layer("resnet.embedder.embedder", 64, 3, 7)
    for name, before, width, _ in resnet_blocks():
        weights.add_layer(f"{name}.layer.0", width // 4, before, 1)
        weights.add_layer(f"{name}.layer.1", width // 4, width // 4, 3)
        weights.add_layer(f"{name}.layer.2", width, width // 4, 1)
        if before != width:
            weights.add_layer(f"{name}.shortcut", width, before, 1)
    weights.add_linear("classifier.1", 1000, 2048)
    return weights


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
