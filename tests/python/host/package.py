"""Imports the package that the build laid out, or else one that is installed. Without either, the test is skipped."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

if "TENON_BUILD" in os.environ:
    sys.path.insert(0, str(Path(os.environ["TENON_BUILD"]) / "python"))
    if not importlib.util.find_spec("tenon"):
        print("This build has no Python package: it needs Python 3.11 with its headers, and no sanitizer.")
        sys.exit(77)
tenon = importlib.import_module("tenon")
