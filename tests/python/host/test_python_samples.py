"""Runs the samples of docs/python.md in turn, and finds each `output` block in what the one before it prints."""

import contextlib
import io
import re
import tempfile
import unittest
from pathlib import Path

from package import tenon

PAGE = Path(__file__).parents[3] / "docs" / "python.md"


class Samples(unittest.TestCase):
    def test_samples(self):
        samples = re.findall(r"```python\n(.*?)```(?:\n\n```output\n(.*?)```)?", PAGE.read_text(), re.DOTALL)
        self.assertTrue(samples)
        names = {}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for code, output in samples:
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    exec(code, names)
                self.assertEqual(printed.getvalue(), output, code)
        self.assertIs(names["xp"], tenon)


if __name__ == "__main__":
    unittest.main()
