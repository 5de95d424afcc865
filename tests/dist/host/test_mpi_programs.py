"""`tenon solve --distributed` and the example under mpiexec, against one process and SciPy."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

DATA = Path(os.environ["TENON_TEST_DATA"])
JACOBI_CG = ["--method", "cg", "--precond", "jacobi", "--json"]


def solve(ranks, *words):
    command = [os.environ["TENON_COMMAND"], "solve", *words]
    if ranks:
        command = [os.environ["TENON_MPIEXEC"], "-n", str(ranks), *command, "--distributed"]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


class Solve(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def matrix_file(self, rows):
        scipy.io.mmwrite(self.folder / "a.mtx", scipy.sparse.coo_array(np.array(rows, float)))
        return self.folder / "a.mtx"

    @unittest.skipUnless(DATA.is_dir(), "the folder of public test data is absent")
    def test_any_number_of_ranks_solves_as_one_process_does(self):
        path, output = DATA / "matrices/bcsstk14.mtx", self.folder / "x.npy"
        matrix = scipy.io.mmread(path)
        b = matrix @ np.ones(matrix.shape[0])
        alone = json.loads(solve(0, path, *JACOBI_CG).stdout)
        self.assertNotIn("ranks", alone)
        for ranks in 1, 2, 3, 4:
            report = json.loads(solve(ranks, path, *JACOBI_CG, "-o", output).stdout)
            self.assertEqual((report["ranks"], report["converged"], report["entries"]), (ranks, True, alone["entries"]))
            self.assertLess(abs(report["iterations"] / alone["iterations"] - 1), 0.1)
            self.assertLessEqual(np.linalg.norm(b - matrix @ np.load(output)), 1e-8 * np.linalg.norm(b))

    def test_more_ranks_than_rows_with_a_block_and_a_guess(self):
        np.save(self.folder / "b.npy", [[6.0, 4], [7, 1]])
        np.save(self.folder / "guess.npy", np.ones((2, 2)))
        words = [self.folder / "b.npy", "--guess", self.folder / "guess.npy", "-o", self.folder / "x.npy"]
        done = solve(4, self.matrix_file([[4, 1], [1, 3]]), *words)
        self.assertEqual((done.returncode, done.stdout.count("ranks       4")), (0, 1), done.stderr)
        np.testing.assert_allclose(np.load(self.folder / "x.npy"), [[1, 1], [2, 0]], atol=1e-8)

    def assert_fails_once(self, status, words, *arguments):
        done = solve(3, *arguments)
        self.assertEqual((done.returncode, done.stderr.count("tenon: ")), (status, 1), done.stderr)
        self.assertIn(words, done.stderr)

    def test_failures_are_told_once_with_their_status(self):
        path = self.matrix_file([[4, 1, 0], [1, 3, 1], [0, 1, 0]])
        np.save(self.folder / "b.npy", np.ones(4))
        self.assert_fails_once(1, "rank 2: counting from row 2", path, "--precond", "jacobi")
        self.assert_fails_once(1, "absent.mtx", self.folder / "absent.mtx")
        self.assert_fails_once(1, "absent.npy", path, self.folder / "absent.npy")
        self.assert_fails_once(1, "f64[2]", path, self.folder / "b.npy")
        self.assert_fails_once(2, "--method", path, "--method", "magic")
        self.assert_fails_once(3, "iteration limit", path, "--method", "gmres", "--max-iter", "1")
        self.assert_fails_once(1, "square", self.matrix_file([[1, 2, 3]]))


EXAMPLES = Path(os.environ["TENON_BUILD"]) / "examples"


class Training(unittest.TestCase):
    @unittest.skipUnless(Path("/usr/share/datasets/fashion-mnist").is_dir(), "Fashion-MNIST is not installed")
    @unittest.skipUnless((EXAMPLES / "fashion_mnist_mpi").exists(), "the examples are not built")
    def test_three_ranks_learn_what_one_process_does(self):
        def accuracy(*command):
            output = subprocess.check_output([*command, "--epochs", "1"], text=True, timeout=300)
            self.assertEqual(output.count("test accuracy"), 1)
            return float(output.split()[-1])

        alone = accuracy(EXAMPLES / "fashion_mnist")
        self.assertGreater(alone, 0.8)
        together = accuracy(os.environ["TENON_MPIEXEC"], "-n", "3", EXAMPLES / "fashion_mnist_mpi")
        self.assertAlmostEqual(together, alone, delta=0.003)


if __name__ == "__main__":
    unittest.main()
