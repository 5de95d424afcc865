"""Runs a test script as Python would, but exits with 77 if unittest skipped every case of it, as the C tests do."""

import runpy
import sys
import unittest
from pathlib import Path


class CountingResult(unittest.TextTestResult):
    passed = 0

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed += 1

    def addSkip(self, test, reason):
        super().addSkip(test, reason)
        self.stream.writeln(f"[  SKIPPED ] {test.id()}: {reason}")


def main(**options):
    runner = unittest.TextTestRunner(resultclass=CountingResult, verbosity=0)
    result = unittest.TestProgram(testRunner=runner, exit=False, **options).result
    sys.exit(1 if not result.wasSuccessful() else 0 if result.passed else 77)


unittest.main = main
del sys.argv[0]
sys.path[0] = str(Path(sys.argv[0]).parent)
runpy.run_path(sys.argv[0], run_name="__main__")
