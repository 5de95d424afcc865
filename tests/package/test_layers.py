"""Each layer includes only those before it, and libraries and the operating system stay behind their one door."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]

CORE = ["base", "backend", "graph", "plan", "runtime", "ops", "autograd"]
# The layers on top of the core, and which of the others each may use.
UPPER = {
    "open": [],
    "interop": ["open"],
    "user_kernel": ["interop"],
    "tuning": [],
    "io": [],
    "nn": ["io"],
    "sparse": ["io"],
    "solve": ["sparse"],
    "onnx": ["io", "nn"],
    "expr": ["io", "nn", "sparse", "solve"],
}
# What those layers may not see of the core, and the only ones among them that may hold a back end.
INSIDE_THE_CORE = r"(graph|plan)/.*|runtime/(device|handle)\.h|autograd/rules\.h"
BACK_END_HOLDERS = ["open", "interop", "user_kernel", "tuning"]
# Headers that only some paths may include.
DOORS = {
    r"CL/.*": r"src/(backend|interop|user_kernel)/opencl/",
    r"mpi\.h": r"src/dist/",
    r"(unistd|pthread|dlfcn|dirent|fcntl|sched|sys/.*)\.h": r"src/(base/os\w*\.c|base/os_thread\.h|dist/cores\.c)",
    r"(zip|zlib|csv)\.h": r"src/io/(compression\.c|npz\.c|table)",
    r"(lapacke|[dz]mumps_c)\.h": r"src/solve/",
    r"omp\.h": r"src/(base/(parallel|blas_section)|dist/cores)\.c",
    r"backend/host/.*": r"src/backend/host/",
    r"backend/opencl/.*": r"src/(backend|interop|user_kernel)/opencl/",
}


def includes(*folders):
    """Each include of the C files under the folders: the file, the header, and whether it is in quotes."""
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.[ch]")]
    assert paths
    for path in sorted(paths):
        for quote, header in re.findall(r'^\s*#\s*include ([<"])(.*)[>"]', path.read_text(), re.MULTILINE):
            yield path.relative_to(ROOT), header, quote == '"'


def allowed(layer):
    if layer == "dist":  # a library of its own, on the public interface
        return [layer]
    return CORE[: CORE.index(layer) + 1] if layer in CORE else [*CORE, layer, *UPPER[layer]]


class Layers(unittest.TestCase):
    def test_layers_include_only_those_before_them(self):
        crossings = [
            f"{path}: {header}"
            for path, header, quoted in includes("src")
            if quoted and header.split("/")[0] not in allowed(path.parts[1])
        ]
        self.assertEqual(crossings, [])

    def test_upper_layers_see_no_graph_or_plan(self):
        seen = [
            f"{path}: {header}"
            for path, header, _ in includes(*(f"src/{layer}" for layer in UPPER))
            if re.fullmatch(INSIDE_THE_CORE, header)
        ]
        self.assertEqual(seen, [])

    def test_upper_layers_ask_a_device_only_for_its_preferences(self):
        askers = [
            str(path.relative_to(ROOT))
            for layer in UPPER
            for path in (ROOT / "src" / layer).rglob("*.[ch]")
            if layer not in BACK_END_HOLDERS and re.search(r"tn__backend|>backend\b|TN_DEVICE_HOST", path.read_text())
        ]
        self.assertEqual(askers, [])

    def test_libraries_stay_behind_their_doors(self):
        strays = [
            f"{path}: {header}"
            for path, header, _ in includes("src")
            for pattern, door in DOORS.items()
            if re.fullmatch(pattern, header) and not re.match(door, str(path))
        ]
        self.assertEqual(strays, [])

    def test_every_opencl_call_is_guarded_against_fork(self):
        guarded = re.findall(r"#define (cl\w+)", (ROOT / "src/backend/opencl/driver_guard.h").read_text())
        used = {
            name for path in ROOT.glob("src/**/*.[ch]") for name in re.findall(r"\b(cl[A-Z]\w+)\(", path.read_text())
        }
        self.assertEqual(used - set(guarded), set())

    def test_programs_and_public_headers_see_nothing_private(self):
        private = [
            f"{path}: {header}"
            for path, header, quoted in includes("cli", "examples", "bench", "include")
            if quoted and ROOT / "src" in (ROOT / path.parent / header).resolve().parents
        ]
        for folder in "cli", "examples", "bench", "include":
            private += [str(path) for path in (ROOT / folder).rglob("*.[ch]") if "tn__" in path.read_text()]
        self.assertEqual(private, [])


if __name__ == "__main__":
    unittest.main()
