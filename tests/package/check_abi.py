"""scripts/abi must refuse each kind of break and pass each kind of addition, made in a copy of the headers."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT, BUILD = Path(__file__).resolve().parents[2], Path(os.environ["TENON_BUILD"])

# A header, a text in it, what replaces that, and what the refusal names.
BREAKS = [
    ("tensor.h", "TN_API tn_status tn_item(tn_tensor t, double *out);", "", "tn_item"),
    ("tensor.h", "tn_item(tn_tensor t, double *out)", "tn_item(tn_tensor t, float *out)", "tn_item"),
    ("tensor.h", "tn_item(tn_tensor t, double *out)", "tn_item(double *out, tn_tensor t)", "tn_item"),
    ("tensor.h", "const char *message)", "char *message)", "tn_fail"),
    ("mpi.h", "int tn_mpi_rank(", "int64_t tn_mpi_rank(", "tn_mpi_rank"),
    ("base.h", "TN_ERR_SHAPE = 2", "TN_ERR_SHAPE = 99", "TN_ERR_SHAPE"),
    ("base.h", "TN_ERR_SHAPE = 2", "TN_ERR_SIZE = 2", "TN_ERR_SHAPE"),
    ("base.h", "#define TN_MAX_RANK 8", "#define TN_MAX_RANK 9", "TN_MAX_RANK"),
    ("base.h", "#define TN_KEEP_AXES(", "#define TN_KEPT_AXES(", "TN_KEEP_AXES"),
    ("index.h", "#define TN_END INT64_MIN", "#define TN_END INT64_MAX", "TN_END"),
    ("grad.h", "tn_gradient_callback", "tn_gradient_function", "tn_gradient_callback"),
    ("random.h", "uint64_t seed, counter;", "uint64_t counter, seed;", "tn_rng"),
    ("random.h", "} tn_rng;", "uint64_t added; } tn_rng;", "tn_rng"),
    ("print.h", "int32_t precision;", "int32_t digits;", "precision"),
    ("print.h", "int32_t precision;", "float precision;", "precision"),
    ("print.h", "int32_t precision;", "int64_t added; int32_t precision;", "tn_print_options"),
]
ADDITIONS = [
    ("print.h", "} tn_print_options;", "double added; } tn_print_options;"),
    ("base.h", "TN_OK = 0,", "TN_OK = 0, TN_ERR_ADDED = 99,"),
    ("base.h", "#define TN_VERSION_MINOR ", "#define TN_ADDED 1\n#define TN_VERSION_MINOR 9"),
    ("tensor.h", "tn_item(tn_tensor t, double *out)", "tn_item(tn_tensor tensor, double *value)"),
]


class Check(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.include, self.record = Path(scratch.name) / "include", Path(scratch.name) / "record"

    def check(self, header, old, new, *flags):
        shutil.copytree(ROOT / "include", self.include, dirs_exist_ok=True)
        path = self.include / "tenon" / header
        self.assertIn(old, path.read_text())
        path.write_text(path.read_text().replace(old, new))
        places = ["--build", BUILD, "--include", self.include, "--record", self.record]
        done = subprocess.run([sys.executable, ROOT / "scripts/abi", *places, *flags], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def assert_passes(self, *change):
        status, report = self.check(*change)
        self.assertEqual(status, 0, report)

    def test_breaks_are_refused_and_not_recorded(self):
        self.assert_passes("base.h", "", "", "--update")
        recorded = self.record.read_bytes()
        for *change, name in BREAKS:
            with self.subTest(change):
                status, report = self.check(*change, "--update")
                after = self.record.read_bytes()
                self.record.write_bytes(recorded)
                self.assertEqual(status, 1)
                self.assertRegex(report, rf"(?s){name}.*would break")
                self.assertTrue(after == recorded)

    def test_additions_pass(self):
        self.assert_passes(*BREAKS[0][:3], "--update")  # so that tn_item is new
        self.assert_passes("base.h", "", "", "--update")
        for change in ADDITIONS:
            with self.subTest(change):
                self.assert_passes(*change)


if __name__ == "__main__":
    unittest.main()
