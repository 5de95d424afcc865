"""`tenon solve` with no options, and `tenon eigen`, on small forms of the systems of bench/engineering.py."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from scipy import linalg, sparse

sys.path.insert(0, str(Path(os.environ["TENON_SOURCE"]) / "bench"))
from harness.finite_elements import SYSTEMS

THOROUGH = os.environ["TENON_DEVICE"] == "host" or os.environ.get("TENON_TEST_FULL") == "1"


class Engineering(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def tenon(self, words, status=0):
        command = [os.environ["TENON_COMMAND"], *words.split(), "--json", "-o", "x.npy"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr == ""), (status, status == 0), done.stderr)
        return json.loads(done.stdout), np.load(self.folder / "x.npy")

    def test_every_system_is_solved_with_no_options(self):
        for name in SYSTEMS if THOROUGH else ["stokes"]:
            s = SYSTEMS[name](0.2 if name in ("elasticity", "incompressible", "plate", "contrast") else 0.1)
            sparse.save_npz(self.folder / "A.npz", s.a)
            np.save(self.folder / "b.npy", s.b)
            dense = s.a.toarray() + s.is_singular
            sizes = abs(dense).max(axis=1)
            exact = np.linalg.solve(dense / sizes[:, None], (s.b - s.is_singular * s.b.mean()) / sizes)
            # With an iteration limit the default iterates first, as it does on large systems.
            for words in ("", "--max-iter 5000") if THOROUGH else ("",):
                with self.subTest(name=name, words=words):
                    report, x = self.tenon(f"solve A.npz b.npy {words}")
                    error = np.linalg.norm(x - exact) / np.linalg.norm(exact)
                    self.assertLess(error, 1e-4)
                    self.assertLess(error, 10 * report["error_estimate"] + 1e-7)

    @unittest.skipUnless(THOROUGH, "it has many kernels")
    def test_schur_keeps_the_iterations_of_stokes_level(self):
        counts = []
        for cells in 0.2, 0.4:
            s = SYSTEMS["stokes"](cells)
            sparse.save_npz(self.folder / "A.npz", s.a)
            np.save(self.folder / "b.npy", s.b)
            report, _ = self.tenon("solve A.npz b.npy --precond schur --inner direct")
            self.assertEqual(report["method"], "minres")
            counts.append(report["iterations"])
        self.assertLess(counts[1], 1.15 * counts[0])

    @unittest.skipUnless(THOROUGH, "it has many kernels")
    def test_the_modes_of_a_cantilever(self):
        s = SYSTEMS["elasticity"](0.25)
        sparse.save_npz(self.folder / "K.npz", s.a)
        sparse.save_npz(self.folder / "M.npz", s.mass)
        np.save(self.folder / "nodes.npy", s.coordinates)
        exact = linalg.eigvalsh(s.a.toarray(), s.mass.toarray())
        for words in "", "--precond amg --coordinates nodes.npy --coarse-rows 100":
            report, x = self.tenon(f"eigen K.npz M.npz {words}")
            np.testing.assert_allclose(report["eigenvalues"], exact[:6], 1e-8)
            np.testing.assert_allclose(x.T @ s.a @ x, np.diag(exact[:6]), atol=1e-7 * exact[5])
            self.assertLess(report["iterations"], 50)
        report, _ = self.tenon("eigen K.npz M.npz --highest --count 2")
        np.testing.assert_allclose(report["eigenvalues"], exact[-2:], 1e-8)
        self.assertIs(self.tenon("eigen K.npz --max-iter 1", status=3)[0]["converged"], False)


if __name__ == "__main__":
    unittest.main()
