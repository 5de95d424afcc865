"""Installs the build, and uses it as a stranger would: through pkg-config and CMake, from C11 and C++17."""

import os
import re
import shlex
import unittest
from pathlib import Path

from stranger import Stranger, run

HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]


class Installation(Stranger):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.prefix = cls.folder / "prefix"
        run("cmake", "--install", os.environ["TENON_BUILD"], "--prefix", cls.prefix)
        cls.library = next(cls.prefix.rglob("libtenon.so"))
        cls.environment = os.environ | {
            "PKG_CONFIG_PATH": str(cls.library.parent / "pkgconfig"),
            "LD_LIBRARY_PATH": os.pathsep.join([str(cls.library.parent), os.environ.get("LD_LIBRARY_PATH", "")]),
        }
        # tenon-mpi has tests of its own.
        cls.headers = sorted(set((cls.prefix / "include/tenon").glob("*.h")) - {cls.prefix / "include/tenon/mpi.h"})

    def flags(self, *options):
        return shlex.split(run("pkg-config", *options, "tenon", env=self.environment))

    def test_sample_builds_with_pkg_config_and_runs_on_each_back_end(self):
        program = self.folder / "sample"
        run("cc", "-std=c11", *STRICT, HERE / "sample.c", "-o", program, *self.flags("--cflags", "--libs"))
        for device in os.environ["TENON_TEST_DEVICES"].split():
            with self.subTest(device):
                self.assert_trains(program, device)

    def test_helper_lies_where_the_library_looks(self):
        near = [folder / "libexec/tenon/compiler" for folder in self.library.parents[:3]]
        self.assertEqual(any(path.is_file() for path in near), "libOpenCL" in run("readelf", "--dynamic", self.library))

    def test_sample_links_statically_with_pkg_config(self):
        program = self.folder / "static"
        flags = [flag.replace("-ltenon", "-l:libtenon.a") for flag in self.flags("--static", "--cflags", "--libs")]
        run("cc", HERE / "sample.c", "-o", program, *flags)
        self.assertNotIn("libtenon", run("readelf", "--dynamic", program))
        self.assert_trains(program)

    def test_sample_builds_with_cmake(self):
        build = self.folder / "build"
        run("cmake", "-S", HERE, "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run("cmake", "--build", build)
        self.assert_trains(build / "sample_shared")
        self.assert_trains(build / "sample_static")

    def test_each_header_compiles_alone_as_c11_and_cpp17(self):
        for compiler, language, standard in ("cc", "c", "-std=c11"), ("c++", "c++", "-std=c++17"):
            for header in self.headers:
                source = f"#define CL_TARGET_OPENCL_VERSION 120\n#include <tenon/{header.name}>\n"
                run(
                    compiler,
                    standard,
                    *STRICT,
                    "-fsyntax-only",
                    *self.flags("--cflags"),
                    "-x",
                    language,
                    "-",
                    input=source,
                )

    def test_macros_work_in_cpp(self):
        program = self.folder / "macros"
        run("c++", "-std=c++17", *STRICT, HERE / "macros.cpp", "-o", program, *self.flags("--cflags", "--libs"))
        self.assertEqual(run(program, env=self.environment), "12\n")

    def test_exports_are_exactly_what_the_headers_declare(self):
        text = "".join(header.read_text() for header in self.headers)
        declared = set(re.findall(r"^TN_API [^(;]*?\b(tn_\w+)\(", text, re.MULTILINE))
        exported = {line.split()[0] for line in run("nm", "-DP", "--defined-only", self.library).splitlines()}
        self.assertIn("tn_open", declared)
        self.assertEqual(exported, declared)

    def test_static_library_keeps_to_its_prefix(self):
        symbols = run("nm", "-gP", "--defined-only", self.library.with_suffix(".a")).splitlines()
        self.assertEqual([line for line in symbols if line and not line.endswith(":") and "tn_" not in line], [])

    def test_library_has_a_soname_and_neither_exits_nor_needs_mpi(self):
        dynamic = run("readelf", "--dynamic", self.library)
        self.assertRegex(dynamic, r"SONAME.*\[libtenon\.so\.\d+\]")
        self.assertNotIn("libmpi", dynamic)
        used = set(re.findall(r"^\w+", run("nm", "-DP", "--undefined-only", self.library), re.MULTILINE))
        self.assertEqual(used & {"abort", "exit", "_exit", "__assert_fail", "printf", "puts", "stdout"}, set())

    def test_command_runs(self):
        self.assertIn("host", run(self.prefix / "bin/tenon", "devices"))


if __name__ == "__main__":
    unittest.main()
