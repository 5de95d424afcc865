"""`tenon run`, and the table of operators in the manual."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

SOURCE = Path(os.environ["TENON_SOURCE"])
sys.path.insert(0, str(SOURCE / "tests/support"))
from linear_model import linear_model  # noqa: E402

WEIGHT, IMAGES = np.array([[1, 0], [0, 2], [1, 1]]), np.array([[1.0, 2, 3], [2049, 0, 0]])


class Run(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "m.onnx").write_bytes(linear_model(WEIGHT))
        np.savez(self.folder / "in.npz", x=IMAGES, wide=np.ones((2, 4)))

    def run_model(self, *words, status=0):
        command = [os.environ["TENON_COMMAND"], "run", "m.onnx", *words]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_it_describes_the_model(self):
        inputs = json.loads(self.run_model("--json").stdout)["inputs"]
        self.assertEqual(inputs, [{"name": "images", "dtype": "f32", "shape": ["batch", 3]}])

    def test_an_archive_gets_every_output(self):
        self.run_model("images=in.npz:x", "-o", "out.npz")
        saved = np.load(self.folder / "out.npz")
        np.testing.assert_array_equal(saved["logits"], (IMAGES @ WEIGHT).astype(np.float32), strict=True)
        np.testing.assert_array_equal(saved["classes"], [1, 0])

    def test_it_times_and_profiles_in_f16(self):
        report = json.loads(self.run_model("images=in.npz:x", "--type=f16", "--repeat=2", "--profile", "--json").stdout)
        self.assertEqual(report["outputs"]["logits"], {"dtype": "f32", "shape": [2, 2], "data": [[4, 7], [2048, 0]]})
        self.assertGreater(report["seconds"], 0)
        self.assertTrue(report["kernels"])

    def test_mistakes_are_named(self):
        for words, status, cause in [
            (["images=in.npz:x", "-o", "out.npy"], 1, "has 2 outputs"),
            (["image=in.npz:x"], 1, 'no input "image"; it has "images"'),
            (["images=in.npz:wide"], 1, "must have shape [-1,3]"),
            (["images=absent.npy"], 1, "absent.npy"),
            (["in.npz"], 2, "expected NAME=FILE"),
            (["--type", "f64"], 2, "f32, f16 or bf16"),
            (["--repeat", "0"], 2, "from 1"),
        ]:
            self.assertIn(cause, self.run_model(*words, status=status).stderr)

    def test_the_manual_lists_the_operators(self):
        script = SOURCE / "scripts/onnx-table"
        subprocess.run([sys.executable, script, "--check", os.environ["TENON_COMMAND"]], check=True)


if __name__ == "__main__":
    unittest.main()
