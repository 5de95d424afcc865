"""The frame of bench/compare must time what is right, and refuse what is wrong."""

import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np

sys.path.insert(0, str(Path(os.environ["TENON_SOURCE"]) / "bench"))
from harness import Bench, Case, Measurement, fastest, render, reports
from harness.bench import Settings
from harness.headlines import HEADLINES
from harness.measure import geometric_means, measure_case
from harness.model import Report, Row
from harness.timing import Method, sample_in_turn

SOURCE, BUILD = Path(os.environ["TENON_SOURCE"]), Path(os.environ["TENON_BUILD"])


class Frame(unittest.TestCase):
    def test_results_are_checked(self):
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Settings(BUILD, None, Method(samples=3), ["absent"]), Path(folder))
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

    def test_another_build_is_really_loaded(self):
        def row_against(library):
            bench = Bench(Settings(BUILD, None, Method(samples=3), alone=True, baseline=library), library.parent)
            x = bench.random([30, 20])
            contenders = [bench.tenon("memory", "sum", [x], numbers=[0]), bench.peer("NumPy", lambda: x.sum(0))]
            (row,) = measure_case(bench, "suite", Case("sum", contenders, lambda: x.sum(0, np.float64), 1e-5))
            bench.end_suite()
            return row

        if "address" in (BUILD / "CMakeCache.txt").read_text().split("TENON_SANITIZE:")[1].splitlines()[0]:
            self.skipTest("AddressSanitizer must be the first library")
        with tempfile.TemporaryDirectory() as folder:
            library = Path(shutil.copy(BUILD / "libtenon.so", folder))
            self.assertGreater(row_against(library).baseline, 0)
            library.write_text("no library")
            self.assertIn("and not on", row_against(library).failure)

    def test_timers_take_turns(self):
        order = []
        timers = [lambda calls, name=name: order.append(name) or 1.0 for name in "ab"]
        self.assertEqual(sample_in_turn(timers, Method(samples=3, warm_seconds=0)), [[1, 1, 1], [1, 1, 1]])
        self.assertEqual("".join(order), "abababab")
        rows = [Row("s", "slower", "Tenon", 1.04, baseline=1), Row("s", "level", "Tenon", 1.02, baseline=1)]
        self.assertRegex(render.against_baseline(Report("", [], rows)), r"1.020 .* level\n1.040 .* slower\n1 of 2 rows")

    def test_reports_compare_with_the_fastest_peer_that_was_right(self):
        first = [Row("s", "a < b", "Tenon", 1), Row("s", "a < b", "slow", 8), Row("s", "a < b", "quick", 2)]
        second = [Row("s", "c", "Tenon", 4), Row("s", "c", "slow", 2), Row("s", "c", "quick", failure="wrong")]
        means = list(geometric_means("mean", [first, second]))
        self.assertEqual([(row.contender, round(row.median, 9)) for row in means], [("Tenon", 2), ("slow", 4)])
        self.assertEqual(list(render.speed_ups(first + second)), [("a < b", "quick", 2), ("c", "slow", 0.5)])
        report = Report("device", [], first + second)
        self.assertIn("| slow | 8.00 s ±0% |  | 8.0\N{MULTIPLICATION SIGN} |", render.table(report))
        self.assertIn("a < b", [element.text for element in ElementTree.fromstring(render.chart(report))])

    def test_a_peer_is_shown_at_its_best(self):
        ways = {
            "slow": lambda: Measurement([1, 5, 6], np.zeros(1)),
            "quick": lambda: Measurement([2, 3, 9], np.ones(1)),
        }
        refused = {"odd": mock.Mock(side_effect=RuntimeError("unsupported"))}
        best = fastest("peer", ways | refused).measure()
        self.assertEqual((best.note, best.result[0]), ("quick, odd failed: unsupported", 1))
        self.assertRaisesRegex(RuntimeError, "unsupported", fastest("peer", refused).measure)

    def test_the_manual_is_rewritten_from_reports(self):
        def report(times):
            rows = [[Row("s", case, "Tenon", time), Row("s", case, "peer", 4.4)] for case, time in times.items()]
            return Report("GPU, driver 1", [], [row for pair in rows for row in pair], "gpu")

        first = dict.fromkeys(HEADLINES.values(), 1) | {"sort, short": 5.5, "sort, long": 1, "scan": 4.5}
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "docs").mkdir()
            for page in "README.md", "docs/performance.md":
                shutil.copy(SOURCE / page, root / page)
            reports.write(report(first), root / "first")
            reports.write(report({"sort, long": 8.8}), root / "second")
            with self.assertRaisesRegex(ValueError, "the README needs a result"):
                reports.publish(reports.merge([root / "second.json"]), root)
            reports.publish(reports.merge([root / "first.json", root / "second.json"]), root)
            readme, page, chart = (
                (root / name).read_text(encoding="utf-8").replace("\N{MULTIPLICATION SIGN}", "x")
                for name in ("README.md", "docs/performance.md", "docs/gpu.svg")
            )
        self.assertEqual(readme.count("| 1.00 s | 4.4x peer |"), len(HEADLINES))
        self.assertIn("cases:\n\n- sort, long: 0.50x peer\n\n<!-- speed -->", readme)
        self.assertIn("|---|---|\n| sort, long | 0.50x peer |\n| sort, short | 0.80x peer |\n\n", page)
        self.assertIn("0.98x peer", chart)

    def test_the_sweep_has_a_page_of_its_own(self):
        times = {"exp(x): 8x8 f32": 4, "exp(x): 8x8 f64": 8, "sum(x, A): 8x8 f32, axis 1": 0.125}
        rows = [Row("sweep", case, *each) for case, time in times.items() for each in (("Tenon", time), ("PyTorch", 2))]
        with tempfile.TemporaryDirectory() as folder:
            docs = Path(shutil.copytree(SOURCE / "docs", Path(folder) / "docs"))
            reports.publish(Report("CPU", [], rows, "host"), docs.parent)
            page, tables = ((docs / name).read_text(encoding="utf-8") for name in ("performance.md", "sweep.md"))
            ElementTree.parse(docs / "sweep-host.svg")
        before = (SOURCE / "docs" / "performance.md").read_text(encoding="utf-8")
        self.assertEqual(page.split("<!-- host -->")[1], before.split("<!-- host -->")[1])
        self.assertRegex(
            page, r"3 cases.* 1\.26.*slower in 2.*\n\n.*\n.*\n\| `exp\(x\)` \| 8x8 f64 \| 0\.25.*\n\| `sum"
        )
        self.assertIn("| call | 8x8 f32 | 8x8 f64 |\n|---|--:|--:|\n| `exp(x)` | 0.5 | 0.25 |\n", tables)


if __name__ == "__main__":
    if not (BUILD / "bench" / "memory").exists():
        sys.exit(77)
    unittest.main()
