"""`tenon solve` on files that SciPy writes, with the answers checked by SciPy."""

import gzip
import json
import os
import pty
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy import io, sparse

COMMAND = os.environ["TENON_COMMAND"]
THOROUGH = os.environ["TENON_DEVICE"] == "host" or os.environ.get("TENON_TEST_FULL") == "1"

LINE = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (8, 8))
POISSON = sparse.kronsum(LINE, LINE).tocsr()
WINDY = (POISSON + sparse.diags([0.3, -0.1], [1, -9], POISSON.shape)).tocsr()
LOAD = np.random.default_rng(0).standard_normal(64)


def residual(a, x, b):
    return np.linalg.norm(b - a @ x) / np.linalg.norm(b)


class Command(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        io.mmwrite(self.folder / "A.mtx", POISSON)
        io.mmwrite(self.folder / "b.mtx", LOAD[:, None])

    def solve(self, words, status=0):
        done = subprocess.run([COMMAND, "solve", *words.split()], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertEqual(done.stderr == "", status == 0, done.stderr)
        return done

    def report(self, words, status=0):
        return json.loads(self.solve(f"{words} --json", status).stdout)

    def test_solves_from_files_to_a_file_and_says_what_it_did(self):
        lines = self.solve("A.mtx b.mtx -o x.mtx").stdout
        self.assertRegex(lines, r"method +direct, .*\nsetup time .*\nsolve time .*\niterations +\d+\nresidual ")
        x = io.mmread(self.folder / "x.mtx")
        self.assertLessEqual(residual(POISSON, x[:, 0], LOAD), 1e-8)
        report = self.report("A.mtx b.mtx")
        self.assertIs(report["converged"], True)
        self.assertAlmostEqual(report["residual"], residual(POISSON, x[:, 0], LOAD), delta=1e-14)
        sizes = abs(POISSON) @ np.ones(len(LOAD))
        scaled = np.linalg.norm((LOAD - POISSON @ x[:, 0]) / sizes) / np.linalg.norm(LOAD / sizes)
        self.assertAlmostEqual(report["scaled_residual"], scaled, delta=1e-14)

    @unittest.skipUnless(THOROUGH, "it has many kernels")
    def test_reads_complex_systems_in_every_form_that_scipy_writes(self):
        upper = sparse.triu(WINDY * (1 + 0.2j), 1)
        diagonal = 5 * sparse.eye(64)
        matrices = {
            "general": WINDY * (1 + 2j) + 1j * diagonal,
            "symmetric": upper + upper.T + 1j * diagonal,
            "hermitian": upper + upper.conj().T + diagonal,
            "skew-symmetric": upper - upper.T,
        }
        files = {"real.mtx": WINDY}
        io.mmwrite(self.folder / "real.mtx", WINDY)
        for symmetry, a in matrices.items():
            io.mmwrite(self.folder / f"{symmetry}.mtx", a, symmetry=symmetry)
            files[f"{symmetry}.mtx"] = a
        a = matrices["hermitian"]
        io.mmwrite(self.folder / "array.mtx", a.toarray())
        files["array.mtx"] = a
        for form in "csr", "csc", "coo", "dia", "bsr":
            sparse.save_npz(self.folder / f"{form}.npz", a.asformat(form))
            files[f"{form}.npz"] = a
        b = LOAD + 1j * LOAD[::-1]
        io.mmwrite(self.folder / "z.mtx", b[:, None])
        for name, a in files.items():
            with self.subTest(name):
                report = self.report(f"{name} z.mtx -o x.mtx")
                self.assertLessEqual(residual(a, io.mmread(self.folder / "x.mtx")[:, 0], b), 1e-8)
                self.assertEqual(report["rows"], 64)
                self.assertTrue(report["entries"] == a.nnz or name == "bsr.npz")
        self.assertEqual(self.report("symmetric.mtx b.mtx --max-iter 500 -o x.npy")["method"], "cocg")
        self.assertLessEqual(residual(matrices["symmetric"], np.load(self.folder / "x.npy")[:, 0], LOAD), 1e-8)
        self.assertEqual(self.report("hermitian.mtx z.mtx --max-iter 500")["method"], "cg")

    def test_not_converging_ends_with_3_and_saves_a_finite_x(self):
        report = self.report("A.mtx b.mtx --max-iter 3 -o x.npy", status=3)
        self.assertEqual((report["converged"], report["iterations"]), (False, 3))
        self.assertAlmostEqual(report["residual"], residual(POISSON, np.load(self.folder / "x.npy")[:, 0], LOAD))

    def test_bad_input_ends_with_1_and_wrong_flags_with_2(self):
        io.mmwrite(self.folder / "wide.mtx", POISSON[:60])
        io.mmwrite(self.folder / "windy.mtx", WINDY)
        io.mmwrite(self.folder / "swap.mtx", sparse.csr_matrix([[0.0, 2], [3, 0]]))
        np.save(self.folder / "short.npy", LOAD[:5])
        np.save(self.folder / "nan.npy", LOAD * np.nan)
        failures = {
            "absent.mtx": "absent.mtx",
            "wide.mtx --method gmres": "not square",
            "A.mtx short.npy": "wrong length",
            "A.mtx nan.npy": "NaN",
            "windy.mtx --method cg": "unsymmetric",
            "swap.mtx --precond jacobi": "row 0",
            "A.mtx -o x.docx": "no format",
        }
        for words, cause in failures.items() if THOROUGH else [("A.mtx short.npy", "wrong length")]:
            self.assertRegex(self.solve(words, status=1).stderr, rf"\Atenon: .*{cause}.*\n\Z")
        for flags in "--method lu", "--precond callback", "--rtol tight", "--rtol -1", "--max-iter -1", "--restart 0":
            self.assertIn(flags.split()[0], self.solve(f"A.mtx {flags}", status=2).stderr)

    def test_the_plot_falls_with_the_residual(self):
        report = self.report("A.mtx b.mtx --method cg --plot plot.svg")
        (curve,) = ElementTree.parse(self.folder / "plot.svg").iterfind(".//{*}polyline")
        heights = [float(point.split(",")[1]) for point in curve.get("points").split()]
        self.assertEqual(len(heights), report["iterations"] + 1)
        self.assertGreater(heights[-1], heights[0] + 100)

    def test_shows_progress_on_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        words = [COMMAND, "solve", "A.mtx", "b.mtx"]
        subprocess.run(words, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
        self.assertRegex(os.read(screen, 4096).decode(), r"iteration \d+, residual ")

    @unittest.skipUnless(THOROUGH, "each pair has kernels of its own")
    def test_takes_every_name_and_option(self):
        methods = "cg", "cr", "bicgstab", "gmres", "fgmres", "idr", "chebyshev"
        for method, precond in zip(methods, ("none", "jacobi", "sgs", "ilu", "ic", "fsai", "amg"), strict=True):
            report = self.report(f"A.mtx --method {method} --precond {precond} --rtol 1e-11 -o x.npy")
            self.assertEqual((report["method"], report["precond"]), (method, precond))
            np.testing.assert_allclose(np.load(self.folder / "x.npy"), np.ones(64), 1e-9)
        self.assertEqual(self.report("A.mtx --guess x.npy")["iterations"], 0)
        self.assertLessEqual(self.report("A.mtx b.mtx --mixed --rtol 1e-13")["residual"], 1e-13)
        for words in "direct", "minres", "fcg", "lsmr", "bicgstabl --degree 4", "idr --shadows 2 --precond ilut":
            self.assertEqual(self.report(f"A.mtx --method {words}")["method"], words.split()[0])

    @unittest.skipUnless(THOROUGH, "each pair has kernels of its own")
    def test_each_option_changes_the_iterations(self):
        np.savetxt(self.folder / "places.csv", np.random.default_rng(0).random((2, 32)), delimiter=",")
        np.save(self.folder / "mode.npy", LOAD)
        changes = {
            "none": ["--atol 0.1", "--estimate-error"],
            "jacobi": ["--block-size 8"],
            "sgs": ["--relaxation 1.8"],
            "ic": ["--fill 3", "--multicolor"],
            "ilut": ["--drop-tolerance 0.2", "--fill-factor 0.2"],
            "spai": ["--fill 2"],
            "schwarz --subdomain-rows 32": ["--overlap 0", "--inner direct", "--subdomain-rows 64"],
            "schur --split 32": ["--split 8", "--complement direct"],
            "amg --coarse-rows 9": [
                *("--coarse-rows 64", "--strength 1", "--coarsening plain", "--smoother jacobi"),
                *("--coordinates places.csv", "--near-null-space mode.npy"),
            ],
        }
        for precond, options in changes.items():
            words = f"A.mtx b.mtx --method gmres --precond {precond}"
            usual = self.report(words)
            for option in options:
                changed = self.report(f"{words} {option}")
                self.assertNotEqual(*((r["iterations"], f"{r['residual']:.1e}") for r in (usual, changed)), option)

    @unittest.skipUnless(THOROUGH, "each pair has kernels of its own")
    def test_least_squares_and_null_spaces(self):
        io.mmwrite(self.folder / "tall.mtx", POISSON[:, :40])
        report = self.report("tall.mtx b.mtx -o x.npy")
        best = np.linalg.lstsq(POISSON[:, :40].toarray(), LOAD, rcond=None)[0]
        np.testing.assert_allclose(np.load(self.folder / "x.npy")[:, 0], best, 1e-6)
        self.assertAlmostEqual(report["residual"], residual(POISSON[:, :40], best, LOAD))

        unheld = POISSON - sparse.diags(POISSON @ np.ones(64))
        io.mmwrite(self.folder / "unheld.mtx", unheld)
        np.savetxt(self.folder / "ones.csv", np.ones(64))
        self.assertIn("singular", self.solve("unheld.mtx b.mtx", status=3).stderr)
        report = self.report("unheld.mtx b.mtx --null-space ones.csv -o x.npy")
        shortest = np.linalg.pinv(unheld.toarray(), rcond=1e-10) @ LOAD  # the default cut lies within rounding
        np.testing.assert_allclose(np.load(self.folder / "x.npy")[:, 0], shortest, 1e-6)
        self.assertAlmostEqual(report["null_space_part"], abs(LOAD.sum()) / 8 / np.linalg.norm(LOAD))
        self.assertIn("absent.csv", self.solve("unheld.mtx --null-space absent.csv", status=1).stderr)

    @unittest.skipUnless(THOROUGH, "reading files is the same on every device")
    def test_every_form_of_matrix_gives_the_same_x(self):
        io.mmwrite(self.folder / "windy.mtx", WINDY)
        self.solve("windy.mtx b.mtx -o expected.npy")
        expected = np.load(self.folder / "expected.npy")
        self.assertLessEqual(residual(WINDY, expected[:, 0], LOAD), 1e-8)
        banner, *lines = (self.folder / "windy.mtx").read_text().splitlines()
        size, *entries = (line for line in lines if not line.startswith("%"))
        text = "\r\n".join(["\ufeff" + banner, size, *reversed(entries), ""])
        (self.folder / "reversed.mtx.gz").write_bytes(gzip.compress(text.encode()))
        forms = {form: WINDY.asformat(form) for form in ("csr", "csc", "coo", "dia")} | {"bsr": WINDY.tobsr((2, 4))}
        for form, matrix in forms.items():
            sparse.save_npz(self.folder / f"{form}.npz", matrix, compressed=form != "csc")
        for name in "reversed.mtx.gz", *(f"{form}.npz" for form in forms):
            self.solve(f"{name} b.mtx -o x.npy")
            np.testing.assert_allclose(np.load(self.folder / "x.npy"), expected, 1e-7 if name == "bsr.npz" else 0)

    @unittest.skipUnless(THOROUGH, "reading files is the same on every device")
    def test_every_form_of_right_hand_side(self):
        block = np.stack([LOAD, np.arange(64)], axis=1)
        np.savetxt(self.folder / "column.csv", LOAD)
        np.savetxt(self.folder / "row.csv", LOAD[None], delimiter=",")
        np.save(self.folder / "integers.npy", np.arange(64))
        io.mmwrite(self.folder / "block.mtx", sparse.coo_matrix(block))
        loads = {"column.csv": LOAD, "row.csv": LOAD, "integers.npy": np.arange(64), "block.mtx": block}
        for name, b in loads.items():
            self.solve(f"A.mtx {name} -o x.npy")
            self.assertLessEqual(residual(POISSON, np.load(self.folder / "x.npy").reshape(b.shape), b), 1e-8)


if __name__ == "__main__":
    unittest.main()
