"""`tenon eval` as people run it, on files that NumPy writes and reads."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np


class Eval(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.x = np.arange(6, dtype=np.float32).reshape(2, 3)
        np.save(self.folder / "x.npy", self.x)

    def run_eval(self, *arguments, status=0):
        command = [os.environ["TENON_COMMAND"], "eval", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_prints_as_numpy_and_counts_kernels(self):
        done = self.run_eval("-x * 2 + 1", "x=x.npy", "--stats")
        self.assertEqual(done.stdout, f"{-self.x * 2 + 1}\n")
        self.assertEqual(done.stderr, "kernels: 1\n")

    def test_reads_and_writes_archives(self):
        np.savez(self.folder / "a:b.npz", **{"first": self.x, "c:d": self.x + 1})
        self.assertEqual(self.run_eval("x, y", "x=a:b.npz:first", "y=a:b.npz:c:d", "-o", "both.npz").stdout, "")
        np.testing.assert_array_equal(np.load(self.folder / "both.npz")["arr_1"], self.x + 1)
        self.run_eval("x[1]", "x=x.npy", "-o", "row.npz:row")
        np.testing.assert_array_equal(np.load(self.folder / "row.npz")["row"], self.x[1])

    def test_multiplies_by_a_quantised_weight_of_gguf(self):
        stored = Path(os.environ["TENON_SOURCE"]) / "tests/io/quantized"
        np.save(self.folder / "x.npy", np.linspace(-1, 1, 64, dtype=np.float32))
        done = self.run_eval("linear(x, w)", "x=x.npy", f"w={stored}.gguf:Q4_0", "-o", "y.npy", "--stats")
        self.assertEqual(done.stderr, "kernels: 1\n")
        self.run_eval("w", f"w={stored}.safetensors:Q4_0", "-o", "w.npy")
        x, w, y = (np.load(self.folder / f"{name}.npy") for name in "xwy")
        np.testing.assert_allclose(y, w @ x, atol=1e-6)

    def test_flags_settle_how_files_are_read(self):
        (self.folder / "years.csv").write_text("year;2020;2021\n1;2,500;3\n")
        self.x.tofile(self.folder / "x.bin")
        self.assertIn("line 1, column 1", self.run_eval("t", "t=years.csv", status=1).stderr)
        flags = ["--skip-rows", "1", "--separator", ";", "--decimal-mark", ","]
        self.assertEqual(self.run_eval("t", "t=years.csv", *flags).stdout, "[1.  2.5 3. ]\n")
        self.assertIn("must be given", self.run_eval("x", "x=x.bin", status=1).stderr)
        self.run_eval("raw, x", "raw=x.bin", "x=x.npy", "--type", "u32", "-o", "both.npz")
        with np.load(self.folder / "both.npz") as both:
            np.testing.assert_array_equal(both["arr_0"], self.x.view(np.uint32).ravel(), strict=True)
            np.testing.assert_array_equal(both["arr_1"], self.x, strict=True)
        for flag in "--type", "--separator", "--decimal-mark", "--skip-rows":
            self.assertIn(flag, self.run_eval("1", flag, "?", status=2).stderr)

    def test_a_failure_leaves_the_output_whole(self):
        self.assertIn("gives 2 tensors", self.run_eval("x, x", "x=x.npy", "-o", "x.npy", status=1).stderr)
        self.assertIn("out of range", self.run_eval("x[[0, 7]]", "x=x.npy", "-o", "x.npy", status=1).stderr)
        np.testing.assert_array_equal(np.load(self.folder / "x.npy"), self.x)

    def test_json(self):
        document = json.loads(self.run_eval("--json", "x", "x=x.npy").stdout)
        self.assertEqual(document, {"dtype": "f32", "shape": [2, 3], "data": self.x.tolist()})
        documents = json.loads(self.run_eval("--json", "array([nan, -inf]), array([9007199254740993])").stdout)
        self.assertEqual([d["data"] for d in documents], [["nan", "-inf"], [9007199254740993]])

    def test_mistakes(self):
        self.assertEqual(
            self.run_eval("x + sofmax(x)", "x=x.npy", status=1).stderr,
            "tenon: column 5: unknown function 'sofmax'; did you mean 'softmax'?\n  x + sofmax(x)\n      ^\n",
        )
        self.assertIn("absent.npy", self.run_eval("x", "x=absent.npy", status=1).stderr)
        self.assertIn("given twice", self.run_eval("x", "x=x.npy", "x=x.npy", status=1).stderr)
        self.assertIn("needs quotes", self.run_eval("x", "+", "1", status=2).stderr)
        self.run_eval(status=2)

    def test_help_lists_the_functions(self):
        text = self.run_eval("--help").stdout
        for entry in ["arccos(x)", "concatenate(arrays, axis=0)", "einsum(subscripts, *operands,", "grad(y, x)"]:
            self.assertIn(entry, text)


if __name__ == "__main__":
    unittest.main()
