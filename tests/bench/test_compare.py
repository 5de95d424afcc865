"""The frame of bench/compare must time what is right, and refuse what is wrong."""

import os
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

sys.path.insert(0, str(Path(os.environ["TENON_SOURCE"]) / "bench"))
from harness import Bench, Case, render
from harness.measure import geometric_means, measure_case
from harness.model import Report, Row
from harness.timing import Method

BUILD = Path(os.environ["TENON_BUILD"])


class Frame(unittest.TestCase):
    def test_results_are_checked(self):
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(BUILD, None, Path(folder), Method(samples=3), ["absent"])
            x = bench.random([30, 20])
            contenders = [
                bench.tenon("memory", "sum", [x], numbers=[0]),
                bench.tenon("memory", "sum", [x], numbers=[1], name="other axis"),
                bench.tenon("memory", "unknown", name="unknown"),
                bench.peer("NumPy", lambda: x.sum(0)),
                bench.peer("slightly off", lambda: x.sum(0) * 1.0001),
                bench.peer("NaN", lambda: x.sum(0) * np.nan),
                bench.peer("absent", lambda: x.sum(0)),
            ]
            rows = list(measure_case(bench, "suite", Case("a < b", contenders, lambda: x.sum(0, np.float64), 1e-5)))
            bench.end_suite()
        causes = ["", "shape", "no workload unknown", "", "wrong result", "wrong result"]
        for row, cause in zip(rows, causes, strict=True):
            self.assertIn(cause, row.failure)
            self.assertEqual(row.median > 0, not cause, row)
        self.assertEqual(rows[0].note, "1 kernel")

    def test_reports_compare_with_the_fastest_peer_that_was_right(self):
        first = [Row("s", "a < b", "Tenon", 1), Row("s", "a < b", "slow", 8), Row("s", "a < b", "quick", 2)]
        second = [Row("s", "c", "Tenon", 4), Row("s", "c", "slow", 2), Row("s", "c", "quick", failure="wrong")]
        means = list(geometric_means("mean", [first, second]))
        self.assertEqual([(row.contender, round(row.median, 9)) for row in means], [("Tenon", 2), ("slow", 4)])
        self.assertEqual(list(render.speed_ups(first + second)), [("a < b", "quick", 2), ("c", "slow", 0.5)])
        report = Report("device", [], first + second)
        self.assertIn("| slow | 8.00 s ±0% |  | 8.00 |", render.table(report))
        self.assertIn("a < b", [element.text for element in ElementTree.fromstring(render.chart(report))])


if __name__ == "__main__":
    if not (BUILD / "bench" / "memory").exists():
        sys.exit(77)
    unittest.main()
