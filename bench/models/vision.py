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


def resnet(f: Any, w: Weights, x: Any, layer: Callable[..., Any]) -> Any:
    """`layer` is one of the next two, with its first argument given."""
    x = f.max_pool2d(layer(w, "resnet.embedder.embedder", x, 2), 3, 2, 1)
    for name, before, width, stride in resnet_blocks():
        y = layer(w, f"{name}.layer.1", layer(w, f"{name}.layer.0", x, 1), stride)
        shortcut = layer(w, f"{name}.shortcut", x, stride, relu=False) if before != width else x
        x = layer(w, f"{name}.layer.2", y, 1, shortcut)
    return f.linear(f.adaptive_avg_pool2d(x, 1).flatten(1), w["classifier.1.weight"], w["classifier.1.bias"])


def plain_layer(torch: Any, w: Weights, name: str, x: Any, stride: int, added: Any = None, relu: bool = True) -> Any:
    """A convolution, its batch norm unless that is folded in, a shortcut and ReLU."""
    f, filters, bias = torch.nn.functional, w[f"{name}.convolution.weight"], w.get(f"{name}.convolution.bias")
    x = f.conv2d(x, filters, bias, stride, filters.shape[-1] // 2)
    x = normalised(f, w, f"{name}.normalization", x, False) if bias is None else x
    x = x if added is None else x.add_(added)
    return x.relu_() if relu else x


def fused_layer(torch: Any, w: Weights, name: str, x: Any, stride: int, added: Any = None, relu: bool = True) -> Any:
    """The same for folded weights, in one call of cuDNN's, as torch.jit.optimize_for_inference would write it."""
    filters = w[f"{name}.convolution.weight"]
    rest = w[f"{name}.convolution.bias"], [stride] * 2, [filters.shape[-1] // 2] * 2, [1, 1], 1
    if not relu:
        return plain_layer(torch, w, name, x, stride, added, relu)
    if added is None:
        return torch.cudnn_convolution_relu(x, filters, *rest)
    return torch.cudnn_convolution_add_relu(x, filters, added, 1, *rest)


def folded(w: Weights) -> Weights:
    """ResNet's weights with each batch norm folded into its convolution."""
    result = {name: array for name, array in w.items() if name.startswith("classifier")}
    for name in (name.removesuffix(".convolution.weight") for name in w if name.endswith(".convolution.weight")):
        norm = f"{name}.normalization"
        scale = w[f"{norm}.weight"] / np.sqrt(w[f"{norm}.running_var"] + 1e-5)
        result[f"{name}.convolution.weight"] = w[f"{name}.convolution.weight"] * scale.reshape(-1, 1, 1, 1)
        result[f"{name}.convolution.bias"] = w[f"{norm}.bias"] - w[f"{norm}.running_mean"] * scale
    return result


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

    def __init__(
        self, torch: Any, device: str, model: Model, weights: Weights, x: Array, dtype: Any, channels_last: bool = False
    ) -> None:
        def placed(array: Array) -> Any:
            layout = torch.channels_last if channels_last and array.ndim == 4 else torch.contiguous_format
            return torch.from_numpy(array).to(device, dtype, copy=True, memory_format=layout)

        self.torch, self.model = torch, model
        self.weights, self.x = {name: placed(array) for name, array in weights.items()}, placed(x)

    def logits(self) -> Any:
        with self.torch.inference_mode():
            return self.model(self.torch.nn.functional, self.weights, self.x, False)

    def trainer(self, labels: Array, **options: bool) -> Callable[[], None]:
        """A step of Adam, which takes the options."""
        f, targets = self.torch.nn.functional, self.torch.from_numpy(labels).to(self.x.device)
        trained = [weight.requires_grad_() for name, weight in self.weights.items() if "running" not in name]
        adam = self.torch.optim.Adam(trained, 1e-3, **options)

        def step() -> None:
            adam.zero_grad()
            f.cross_entropy(self.model(f, self.weights, self.x, True), targets).backward()
            adam.step()

        return step
