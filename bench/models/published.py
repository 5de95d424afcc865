"""Published ONNX files, and PyTorch's exports of published networks, with inputs for them.

They need the packages onnx, transformers and timm, and come from Hugging Face. Exports are kept in the folder that
TENON_MODELS names, by default ~/.cache/tenon-models.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]

FOLDER = Path(os.environ.get("TENON_MODELS", Path.home() / ".cache" / "tenon-models"))


def tokens(batch: int, length: int, *others: str) -> Inputs:
    """Each row after the first ends in padding."""
    ids = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.arange(length) < np.linspace(length, length // 2 + 1, batch)[:, None]
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), **dict.fromkeys(others, ids * 0)}


def noise(name: str, shape: Sequence[int], batch: int, _length: int) -> Inputs:
    return {name: np.random.default_rng(0).standard_normal((batch, *shape), np.float32)}


def phonemes(batch: int, length: int) -> Inputs:
    """The scales are those of the noise, the length and the noise of the durations."""
    ids = np.random.default_rng(length).integers(3, 60, (batch, length))
    return {"input": ids, "input_lengths": np.full(batch, length), "scales": np.array([0, 1, 0], np.float32)}


def sentences(batch: int, length: int) -> Inputs:
    return tokens(batch, length, "token_type_ids")


@dataclass(frozen=True)
class Model:
    name: str
    inputs: Callable[[int, int], Inputs]  # for a batch and a length
    source: str = ""  # the repository of PyTorch's network
    kind: str = ""  # its class in transformers
    sizes: Mapping[str, Any] = field(default_factory=dict)  # where its configuration differs from that class's
    trained: bool = True  # else it has random weights, and is always exported
    published: tuple[str, str] | None = None  # the repository and the name of an ONNX file; else it is exported

    def network(self) -> Any:
        """A module that takes the inputs in order, and gives the model's first output."""
        import torch
        import transformers

        kind = getattr(transformers, self.kind)
        torch.manual_seed(0)
        inner = kind.from_pretrained(self.source) if self.trained else kind(kind.config_class(**self.sizes))
        if not self.trained:  # fresh biases are all 0 and fresh scales all 1, which would hide a fault in using them
            for vector in (p for p in inner.parameters() if p.ndim == 1):
                vector.data += 0.02 * torch.randn_like(vector)
        inner = inner.encoder if self.kind == "WhisperModel" else inner
        names = list(self.inputs(1, 8))

        class FirstOutput(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.inner = inner

            def forward(self, *inputs: Any) -> Any:
                return self.inner(**dict(zip(names, inputs, strict=True)))[0]

        return FirstOutput().eval().requires_grad_(False)

    def file(self) -> Path:
        if self.published and self.trained:
            from huggingface_hub import hf_hub_download

            return Path(hf_hub_download(*self.published))
        path = FOLDER / f"{self.name}{'' if self.trained else '-random'}.onnx"
        if not path.exists():
            self._export(path)
        return path

    def _export(self, path: Path) -> None:
        import torch

        inputs = self.inputs(2, 16)
        axes = {name: {0: "batch", 1: "length"} if value.ndim == 2 else {0: "batch"} for name, value in inputs.items()}
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial_file = path.with_suffix(".partial")
        example = tuple(map(torch.from_numpy, inputs.values()))
        names = {"input_names": list(inputs), "output_names": ["output"]}
        torch.onnx.export(
            self.network(), example, partial_file, **names, dynamic_axes=axes, opset_version=17, dynamo=False
        )
        partial_file.rename(path)


images = partial(noise, "pixel_values", (3, 224, 224))
MINILM, PIPER = "Xenova/all-MiniLM-L6-v2", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
MODELS = [
    Model(
        "MiniLM",
        sentences,
        "sentence-transformers/all-MiniLM-L6-v2",
        "BertModel",
        {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536},
        published=(MINILM, "onnx/model.onnx"),
    ),
    Model("MiniLM-quantised", sentences, published=(MINILM, "onnx/model_quantized.onnx")),
    Model("Piper", phonemes, published=("rhasspy/piper-voices", PIPER)),
    Model("ResNet-50", images, "microsoft/resnet-50", "ResNetForImageClassification", {"num_labels": 1000}),
    Model("ViT", images, "google/vit-base-patch16-224", "ViTForImageClassification", {"num_labels": 1000}),
    Model(
        "DETR",
        partial(noise, "pixel_values", (3, 320, 320)),
        "facebook/detr-resnet-50",
        "DetrForObjectDetection",
        {"num_labels": 91, "use_pretrained_backbone": False},
    ),
    Model("Whisper", partial(noise, "input_features", (80, 3000)), "openai/whisper-tiny", "WhisperModel"),
    Model("DistilBERT", tokens, "distilbert/distilbert-base-uncased", "DistilBertModel"),
]
