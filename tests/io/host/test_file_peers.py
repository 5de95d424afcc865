"""Files against the libraries that define their formats, in both directions, through `tenon eval`."""

import csv
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy
import scipy.io
import scipy.sparse

DATA = Path(os.environ["TENON_TEST_DATA"])
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def sample(dtype):
    return (np.random.default_rng(0).uniform(0, 100, (3, 4)) * (np.arange(4) != 1)).astype(dtype)


class Files(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def convert(self, source, name):
        command = [os.environ["TENON_COMMAND"], "eval", "x", f"x={source}", "-o", self.folder / name]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def copy(self, source, name):
        done = self.convert(source, name)
        self.assertEqual(done.returncode, 0, done.stderr)
        return self.folder / name

    def read(self, source):
        return np.load(self.copy(source, "out.npy"))

    def write(self, array, name):
        np.save(self.folder / "in.npy", array)
        return self.copy(self.folder / "in.npy", name)

    def assert_identical(self, got, expected):
        np.testing.assert_array_equal(got, expected.astype(expected.dtype.newbyteorder("=")), strict=True)

    def test_peers_read_what_tenon_writes(self):
        for dtype in TYPES:
            with self.subTest(dtype):
                array = sample(dtype)
                self.assert_identical(np.load(self.write(array, "a.npy")), array)
                with np.load(self.write(array, "a.npz")) as archive:
                    self.assert_identical(archive["arr_0"], array)
                self.assert_identical(safetensors.numpy.load_file(self.write(array, "a.safetensors"))["arr_0"], array)
                np.testing.assert_array_equal(np.loadtxt(self.write(array, "a.csv"), delimiter=","), array)
                np.testing.assert_array_equal(scipy.io.mmread(self.write(array, "a.mtx.gz")), array)

    def test_tenon_reads_every_form_of_npy(self):
        path = self.folder / "a.npy"
        for index, dtype in enumerate(TYPES):
            for order, byte_order in ("C", ">"), ("F", "<"):
                array = np.asarray(sample(byte_order + dtype).reshape(2, 3, 2), order=order)
                with path.open("wb") as file:
                    np.lib.format.write_array(file, array, version=(1 + index % 3, 0))
                self.assert_identical(self.read(path), array)

    def test_tenon_reads_what_peers_write(self):
        array, path = sample("f8"), self.folder
        np.savez_compressed(path / "a.npz", other=np.array([1], "M8[s]"), note="text", w=array)
        self.assert_identical(self.read(path / "a.npz:w"), array)
        self.assertIn("dates", self.convert(path / "a.npz:other", "out.npy").stderr)
        np.savetxt(path / "a.txt.gz", array, header="three rows")
        self.assert_identical(self.read(path / "a.txt.gz"), array)
        scipy.io.mmwrite(path / "a.mtx", scipy.sparse.coo_array(array.T @ array), symmetry="symmetric")
        self.assert_identical(self.read(path / "a.mtx"), array.T @ array)

    def test_complex_numbers_pass_through_files(self):
        array, path = sample("f8")[:3, :3] * (1 - 2j), self.folder
        for stored in (array, array.astype(">c8"), np.asfortranarray(array), array[:0], array[0, 0]):
            self.assert_identical(np.load(self.write(stored, "a.npz"))["arr_0"], np.asarray(stored))
        narrow = array.astype(np.complex64)
        self.assert_identical(self.read(self.write(narrow, "a.safetensors")), narrow)
        self.assert_identical(scipy.io.mmread(self.write(array, "a.mtx")), array)
        for symmetry, mirror in [
            ("general", 0),
            ("symmetric", array),
            ("skew-symmetric", -array),
            ("hermitian", array.conj()),
        ]:
            whole = array + np.transpose(mirror)
            for stored in (whole, scipy.sparse.coo_array(whole)):
                scipy.io.mmwrite(path / "a.mtx", stored, symmetry=symmetry)
                self.assert_identical(self.read(path / "a.mtx"), whole)
        for name, words in [("a.csv", "complex"), ("a.idx", "c128"), ("a.safetensors", "c128")]:
            self.assertIn(words, self.convert(path / "in.npy", name).stderr)

    def test_bf16_passes_through_safetensors(self):
        array = sample(ml_dtypes.bfloat16)
        safetensors.numpy.save_file({"w": array, "b": sample("u1")}, self.folder / "a.safetensors", metadata={"k": "v"})
        copy = safetensors.numpy.load_file(self.copy(self.folder / "a.safetensors:w", "b.safetensors"))["arr_0"]
        self.assertEqual((copy.dtype, copy.tobytes()), (array.dtype, array.tobytes()))

    def check_public_file(self, path, notes):
        refusal = "structured" if "'descr': [" in notes else None
        if refusal:
            done = self.convert(path, "out.npy")
            self.assertEqual(done.returncode, 1)
            self.assertIn(refusal, done.stderr.replace(str(path), ""))
        elif path.suffix == ".npz":
            with np.load(path) as archive:
                for key in set(archive) - {"format"}:
                    self.assert_identical(self.read(f"{path}:{key}"), archive[key])
        else:
            array = self.read(path)
            with np.errstate(invalid="ignore"):
                np.testing.assert_allclose(array.sum(), complex(re.search(r"sum=(\S+)", notes)[1]), rtol=1e-9)
            if path.suffix == ".npy":
                self.assert_identical(array, np.load(path))
            else:
                rows, columns, nonzeros = map(int, re.search(r"(\d+)x(\d+) nonzeros=(\d+)", notes).groups())
                self.assertEqual(array.shape, (rows,) if notes.startswith("vector") else (rows, columns))
                self.assertEqual(np.count_nonzero(array), nonzeros)
                if "agrees" in notes:
                    self.assert_identical(array, scipy.sparse.coo_array(scipy.io.mmread(path)).toarray())

    @unittest.skipUnless(DATA.is_dir(), "the folder of public test data is absent")
    def test_public_files_load_or_are_refused_by_name(self):
        with (DATA / "SOURCES.tsv").open() as file:
            notes = {row["file"]: row["notes"] for row in csv.DictReader(file, delimiter="\t")}
        paths = sorted(DATA.glob("*-forms/*"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                self.check_public_file(path, notes[str(path.relative_to(DATA))])


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # NumPy remarks on files that Python 2 wrote
