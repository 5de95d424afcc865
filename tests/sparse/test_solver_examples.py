"""The examples that solve sparse systems, as a user starts them."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

EXAMPLES = Path(os.environ["TENON_BUILD"]) / "examples"
THOROUGH = os.environ["TENON_DEVICE"] == "host" or os.environ.get("TENON_TEST_FULL") == "1"


@unittest.skipUnless(THOROUGH and (EXAMPLES / "poisson").exists(), "they compile many kernels, or are not built")
class Examples(unittest.TestCase):
    def test_poisson_finds_the_peak_of_the_series_solution(self):
        peaks = re.findall(r"peak (\S+)", subprocess.check_output([EXAMPLES / "poisson", "31"], text=True))
        self.assertEqual(len(peaks), 2)
        for peak in peaks:
            self.assertAlmostEqual(float(peak), 0.056213, delta=1e-4)

    def test_conductivity_recovers_the_field_and_draws_it(self):
        with tempfile.TemporaryDirectory() as folder:
            lines = subprocess.check_output([EXAMPLES / "conductivity"], cwd=folder, text=True)
            self.assertEqual((Path(folder) / "conductivity.png").read_bytes()[:4], b"\x89PNG")
        self.assertLess(float(re.search(r"field is off by (.*)%", lines)[1]), 25)


if __name__ == "__main__":
    unittest.main()
