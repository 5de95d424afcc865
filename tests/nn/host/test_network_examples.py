"""The examples that train and run networks, as a user starts them."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file, save_file

EXAMPLES = Path(os.environ["TENON_BUILD"]) / "examples"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


class Example(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.rng = np.random.default_rng(0)

    def example(self, name, *words, status=0):
        if not (EXAMPLES / name).exists():
            self.skipTest("the examples are not built")
        done = subprocess.run(
            [EXAMPLES / name, *words], cwd=self.folder, capture_output=True, text=True, errors="replace"
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout


class Training(Example):
    def write_stripes(self, part, count):
        """Noisy images in which the class is the place of a bright stripe."""
        labels = self.rng.integers(0, 10, count, np.uint8)
        images = self.rng.integers(0, 60, (count, 28, 28), np.uint8)
        images[np.arange(count), 4 + 2 * labels] = 255
        for name, array in ("images-idx3", images), ("labels-idx1", labels):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4")
            (self.folder / f"{part}-{name}-ubyte").write_bytes(header.tobytes() + array.tobytes())

    def test_the_cnn_learns_and_resumes_to_the_same_bits(self):
        self.write_stripes("train", 400)
        self.write_stripes("t10k", 30)
        self.example("cnn", "--data", ".", "--epochs", "4", "--checkpoint", "whole", "--plot", "whole.svg")
        self.example("cnn", "--data", ".", "--epochs", "1")
        self.assertIn(
            "resuming from cnn.safetensors after epoch 1", self.example("cnn", "--data", ".", "--epochs", "4")
        )
        for whole, resumed in ("whole", "cnn.safetensors"), ("whole.svg", "cnn.svg"):
            self.assertEqual((self.folder / whole).read_bytes(), (self.folder / resumed).read_bytes())
        losses = load_file(self.folder / "whole")["losses"]
        self.assertLess(losses[11], losses[0] / 4)
        curve = ElementTree.parse(self.folder / "cnn.svg").find("{*}polyline")
        self.assertEqual(len(curve.get("points").split()), 12)

    def test_the_gpt_learns_and_resumes_to_the_same_bits(self):
        (self.folder / "text").write_text("the cat sat on the mat. " * 60)
        whole = self.example("gpt", "text", "--steps", "3", "--checkpoint", "whole", "--prompt", "the cat")
        first = self.example("gpt", "text", "--steps", "1")
        resumed = self.example("gpt", "text", "--steps", "3", "--prompt", "the cat")
        self.assertIn("resuming from gpt.safetensors after step 1", resumed)
        self.assertEqual((self.folder / "whole").read_bytes(), (self.folder / "gpt.safetensors").read_bytes())
        self.assertEqual(whole.split("held out")[1], resumed.split("held out")[1])
        before, after = (float(text.split("held out")[1].split()[0]) for text in (first, whole))
        self.assertLess(after, before - 0.1)
        (self.folder / "text").write_text("short")
        self.assertIn("5 bytes", self.example("gpt", "text", status=1))
        self.assertIn("usage", self.example("gpt", "text", "--steps", "0", status=2))

    @unittest.skipUnless(FASHION_MNIST.exists(), "dataset-fashion-mnist is not installed")
    def test_one_epoch_of_fashion_mnist(self):
        self.assertGreater(float(self.example("fashion_mnist", "--epochs", "1").split()[-1]), 0.82)

    def test_wrong_flags_and_missing_data(self):
        self.assertIn("usage:", self.example("cnn", "--epochs", "0", status=2))
        self.assertIn("--data", self.example("fashion_mnist", "--data", "nowhere", status=1))


def windows(x, side, stride, outside):
    padded = np.pad(x, [(0, 0), (side // 2,) * 2, (side // 2,) * 2], constant_values=outside)
    return sliding_window_view(padded, (side, side), (1, 2))[:, ::stride, ::stride]


class ResNet(Example):
    """A small one, whose weights are made up as NumPy runs it."""

    def weight(self, name, shape, low, high):
        self.weights[name] = self.rng.uniform(low, high, shape).astype(np.float32)
        return self.weights[name].astype(np.float64)

    def layer(self, name, x, width, side, stride=1):
        bound = 2 / (side * len(x) ** 0.5)
        filters = self.weight(f"{name}.convolution.weight", (width, len(x), side, side), -bound, bound)
        x = np.einsum("cpqrs,kcrs->kpq", windows(x, side, stride, 0), filters)
        scale, shift, mean, variance = (
            self.weight(f"{name}.normalization.{part}", width, 0.5, 1.5)[:, None, None]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        return (x - mean) / np.sqrt(variance + 1e-5) * scale + shift

    def write_model(self, x):
        widths, depths, self.weights = [16, 24, 32, 40], [1, 2, 1, 1], {}
        x = windows(self.layer("resnet.embedder.embedder", x, 8, 7, 2).clip(0), 3, 2, -np.inf).max(axis=(3, 4))
        for stage, width in enumerate(widths):
            for i in range(depths[stage]):
                name, stride = f"resnet.encoder.stages.{stage}.layers.{i}", 2 if stage and not i else 1
                y = self.layer(f"{name}.layer.0", x, width // 4, 1).clip(0)
                y = self.layer(f"{name}.layer.1", y, width // 4, 3, stride).clip(0)
                y = self.layer(f"{name}.layer.2", y, width, 1)
                x = (y + (x if i else self.layer(f"{name}.shortcut", x, width, 1, stride))).clip(0)
        logits = self.weight("classifier.1.weight", (6, 40), -1, 1) @ x.mean(axis=(1, 2))
        logits += self.weight("classifier.1.bias", 6, -1, 1)
        config = {"embedding_size": 8, "hidden_sizes": widths, "depths": depths, "layer_type": "bottleneck"}
        config |= {"hidden_act": "relu", "id2label": {i: f"class {i}" for i in range(6)}}
        (self.folder / "config.json").write_text(json.dumps(config))
        save_file(self.weights, self.folder / "model.safetensors")
        return logits

    def test_a_picture_gives_numpys_logits(self):
        pixels = self.rng.integers(0, 256, (256, 300, 3), np.uint8)  # a size that is cut, but not scaled
        (self.folder / "picture.ppm").write_bytes(b"P6 300 256 255\n" + pixels.tobytes())
        x = (pixels[16:240, 38:262] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        expected = self.write_model(x.transpose(2, 0, 1))
        lines = self.example("resnet", ".", "picture.ppm", "--logits", "logits.npy").splitlines()
        np.testing.assert_allclose(np.load(self.folder / "logits.npy"), [expected], atol=1e-4)
        self.assertEqual([int(line.split()[-1]) for line in lines[1:]], list(np.argsort(-expected)[:5]))

        self.assertIn("config.json: ", self.example("resnet", ".", "config.json", status=1))
        del self.weights["classifier.1.bias"]
        save_file(self.weights, self.folder / "model.safetensors")
        self.assertIn('"classifier.1.bias" is missing', self.example("resnet", ".", "picture.ppm", status=1))


unittest.main()
