"""Several commands at once on one cold cache, and file names that would be markup if they were not kept as text."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

TENON = os.environ["TENON_COMMAND"]
ON_HOST = os.environ["TENON_DEVICE"] == "host"


class Processes(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    @unittest.skipIf(ON_HOST, "the host has no program cache")
    def test_share_a_cold_cache(self):
        pocl = Path(os.environ["XDG_CACHE_HOME"], "pocl", "kcache")  # the driver's own cache may stay warm
        changes = {"XDG_CACHE_HOME": str(self.folder), "POCL_CACHE_DIR": str(pocl), "TENON_PROGRAM_CACHE": "1"}

        def run_together(count):
            commands = [[TENON, "eval", "--json", f"ones(3) * {i + 2}"] for i in range(count)]
            runs = [subprocess.Popen(each, stdout=subprocess.PIPE, env=os.environ | changes) for each in commands]
            for i, run in enumerate(runs):
                self.assertEqual(json.loads(run.communicate()[0])["data"], [i + 2] * 3)
            return {path.name: path.stat().st_ino for path in (self.folder / "tenon").iterdir()}

        stored = run_together(4)
        self.assertEqual({Path(name).suffix for name in stored}, {".program"})
        self.assertEqual(run_together(2), stored)  # a program that is compiled again replaces its file

    @unittest.skipUnless(ON_HOST, "the device makes no difference")
    def test_names_stay_text(self):
        name = "\"],\\\n<b x='&\udcff"
        matrix, solution, plot = (self.folder / (name + suffix) for suffix in (".mtx", ".csv", ".svg"))
        matrix.write_text("%%MatrixMarket matrix coordinate real general\n%</text>\n2 2 2\n1 1 2\n2 2 4\n")
        report = subprocess.check_output([TENON, "solve", "--json", matrix, "-o", solution, "--plot", plot])
        self.assertIs(json.loads(report)["converged"], True)
        self.assertEqual([float(line) for line in solution.read_text().splitlines()], [1, 1])
        tags = {element.tag.split("}")[1] for element in ElementTree.parse(plot).iter()}
        self.assertEqual(tags, {"svg", "rect", "text", "path", "polyline"})


unittest.main()
