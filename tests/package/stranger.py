"""What the tests of an installation share: a folder outside the checkout, with data for sample.c."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def train(images, labels):
    """What sample.c computes."""
    weights = np.zeros((784, 10))
    for _ in range(100):
        odds = np.exp(images @ weights)
        weights -= 0.1 * images.T @ (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels)
    return weights


class Stranger(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder, cls.environment = Path(scratch.name), dict(os.environ)
        generator = np.random.default_rng(1)
        images, labels = generator.normal(0, 0.5, (64, 784)).astype(np.float32), generator.integers(0, 10, 64)
        np.save(cls.folder / "images.npy", images)
        np.save(cls.folder / "labels.npy", labels)
        cls.weights = train(images, labels)

    def assert_trains(self, program, device="host"):
        (self.folder / "w.npy").unlink(missing_ok=True)
        run(program, cwd=self.folder, env=self.environment | {"TENON_DEVICE": device})
        np.testing.assert_allclose(np.load(self.folder / "w.npy"), self.weights, atol=1e-5)
