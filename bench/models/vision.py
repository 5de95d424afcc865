"""The examples' image classifiers in PyTorch, and random weights for them."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from harness import Array

Weights: TypeAlias = Mapping[str, Any]
Model: TypeAlias = Callable[[Any, Weights, Any, bool], Any]  # of torch.nn.functional, weights, an input and `training`

BATCH = 128
STAGES = ((256, 3), (512, 4), (1024, 6), (2048, 3))  # widths and depths


def training_batch() -> tuple[Array, Array]:
    """Grey images of 28 x 28, and their labels."""
    random = np.random.default_rng(2)
    return random.integers(0, 256, (BATCH, 28, 28)).astype(np.float32), random.integers(0, 10, BATCH)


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
