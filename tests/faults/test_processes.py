"""The command as a process: beside others, on fewer cores, interrupted, and given file names that look like markup."""

import contextlib
import hashlib
import json
import math
import os
import signal
import subprocess
import tempfile
import time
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

    @unittest.skipUnless(ON_HOST, "only host computes on the process's threads")
    def test_bits_do_not_depend_on_cores_or_threads(self):
        def noise(*shape):
            return f"sin(arange({math.prod(shape)}.0) * 1.7).reshape{shape}"

        square, image = f"astype(sin({noise(260, 260)} * 999), float64)", noise(4, 16, 40, 40)
        expressions = [
            f"{noise(64, 100000)} @ {noise(100000, 64)}",
            f"{noise(333, 700)} @ {noise(700, 519)}",
            f"{noise(1, 2000)} @ {noise(2000, 999)}",
            f"sum({noise(1000, 1000)}, axis=0)",
            f"grad(sum(conv2d({image}, w) ** 2), w)",
            *(f"{name}({square})" for name in ("inv", "det")),
            *(f"{name}({square})[1]" for name in ("qr", "eigh", "svd")),
            f"cholesky({square} @ {square}.T + eye(260))",
        ]
        weight, matrix, n = self.folder / "w.npy", self.folder / "A.mtx", 30000
        subprocess.check_call([TENON, "eval", noise(8, 16, 3, 3), "-o", weight])
        entries = [f"{i} {i} {2.001 + math.sin(i) ** 2}\n" + (i > 1) * f"{i} {i - 1} -1\n" for i in range(1, n + 1)]
        matrix.write_text(f"%%MatrixMarket matrix coordinate real symmetric\n{n} {n} {2 * n - 1}\n" + "".join(entries))
        cores = sorted(os.sched_getaffinity(0))

        def results(cores, threads):
            environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
            environment |= {"OMP_NUM_THREADS": str(threads)} if threads else {}
            for words in ["eval", ", ".join(expressions), f"w={weight}"], ["solve", matrix, "--precond", "amg"]:
                out = self.folder / "out.npz"
                command = ["taskset", "-c", ",".join(map(str, cores)), TENON, *words, "-o", out]
                subprocess.check_output(command, env=environment)
                yield hashlib.sha256(out.read_bytes()).hexdigest()

        expected = list(results(cores[:1], None))
        for threads in None, 5:
            self.assertEqual(list(results(cores, threads)), expected)

    @unittest.skipUnless(ON_HOST, "the device makes no difference")
    def test_a_signal_leaves_no_file(self):
        def is_saving(process):
            with contextlib.suppress(FileNotFoundError):
                return any(self.folder in path.readlink().parents for path in Path(f"/proc/{process.pid}/fd").iterdir())

        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL:
            command = ["env", "--default-signal", TENON, "eval", "arange(1e7) / 7", "-o", self.folder / "x.csv"]
            with subprocess.Popen(command) as process:
                while process.poll() is None and not is_saving(process):
                    time.sleep(0.005)
                process.send_signal(number)
            self.assertEqual((process.returncode, list(self.folder.iterdir())), (-number, []))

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
