"""A program outside the checkout builds and trains: from the Debian packages in $TENON_BUILD, and from the last commit
through FetchContent. The packages are unpacked, not installed, so the system stays as it is."""

import os
import re
import shlex
import shutil
import unittest
from pathlib import Path

from stranger import Stranger, run

HERE = Path(__file__).resolve().parent
ROOT, BUILD = HERE.parents[1], Path(os.environ["TENON_BUILD"])
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]


def build_project(folder, compiler, *settings):
    shutil.copytree(HERE, folder)
    run("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_C_COMPILER={compiler}", *settings)
    run("cmake", "--build", folder / "build", "--parallel", len(os.sched_getaffinity(0)))
    return folder / "build"


def libraries_of(binary):
    return re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", binary))


class Packages(Stranger):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.packages = {path.name.split("_")[0]: path for path in BUILD.glob("*.deb")}
        cls.prefix = cls.folder / "all/usr"
        for name, path in cls.packages.items():
            run("dpkg-deb", "--extract", path, cls.folder / name)
            run("dpkg-deb", "--extract", path, cls.folder / "all")
        libraries = next(cls.prefix.rglob("libtenon.so")).parent
        cls.environment |= {"PKG_CONFIG_PATH": f"{libraries}/pkgconfig", "LD_LIBRARY_PATH": str(libraries)}

    def depends(self, name):
        field = run("dpkg-deb", "--field", self.packages[name], "Depends")
        return {choice.split()[0] for choice in re.split("[,|]", field)}

    def test_apt_would_install_them_all(self):
        self.assertEqual(
            set(self.packages), {"tenon", "libtenon0", "libtenon-dev", "libtenon-mpi0", "libtenon-mpi-dev"}
        )
        plan = run("apt-get", "install", "--simulate", "--reinstall", *self.packages.values())
        self.assertLessEqual(set(self.packages), set(re.findall(r"^Inst (\S+)", plan, re.MULTILINE)))

    def test_each_depends_on_the_owners_of_the_libraries_that_it_loads(self):
        binaries = {"tenon": "bin/tenon", "libtenon0": "libtenon.so.0", "libtenon-mpi0": "libtenon-mpi.so.0"}
        for name, binary in binaries.items():
            for library in libraries_of(next((self.folder / name).rglob(binary))):
                found = "libtenon0" if library == "libtenon.so.0" else run("dpkg-query", "--search", f"*/{library}")
                owners = set(re.findall(r"^[^:\s]+", found, re.MULTILINE))
                self.assertTrue(owners & self.depends(name), f"{name} loads {library}, of {owners}")

    def test_the_library_needs_no_mpi(self):
        self.assertIn("libtenon0", self.depends("libtenon-dev"))
        self.assertEqual(
            [name for name in self.depends("libtenon0") | self.depends("libtenon-dev") if "mpi" in name], []
        )

    def test_the_command_has_its_manual_page_and_completion(self):
        self.assertEqual(run(self.prefix / "bin/tenon", "eval", "--device=host", "sum(arange(5))"), "10\n")
        for file in "man/man1/tenon.1", "bash-completion/completions/tenon":
            self.assertTrue((self.folder / "tenon/usr/share" / file).exists(), file)

    def test_cmake_with_gcc_and_clang(self):
        for compiler in "gcc", "clang":
            with self.subTest(compiler):
                build = build_project(self.folder / compiler, compiler, f"-DCMAKE_PREFIX_PATH={self.prefix}")
                self.assert_trains(build / "sample_shared", "opencl")
                self.assert_trains(build / "sample_static")
                self.assertEqual(run(*MPIRUN, "-n", 2, build / "ranks", env=self.environment), "3\n")

    def test_pkg_config(self):
        for source, module in ("sample", "tenon"), ("ranks", "tenon-mpi"):
            flags = shlex.split(run("pkg-config", "--cflags", "--libs", module, env=self.environment))
            run("cc", HERE / f"{source}.c", "-o", self.folder / source, *flags)
        self.assert_trains(self.folder / "sample")
        self.assertEqual(run(*MPIRUN, "-n", 3, self.folder / "ranks", env=self.environment), "6\n")


class FetchContent(Stranger):
    def fetch(self, compiler, *settings):
        commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        source = f"-DTENON_REPOSITORY={ROOT.as_uri()}", f"-DTENON_COMMIT={commit}"
        return build_project(self.folder / compiler, compiler, *source, *settings)

    def test_everything_with_gcc(self):
        build = self.fetch("gcc")
        self.assert_trains(build / "sample_shared", "opencl")
        self.assert_trains(build / "sample_static")
        self.assertEqual(run(*MPIRUN, "-n", 2, build / "ranks"), "3\n")

    def test_host_alone_with_clang_and_without_the_headers_of_opencl_and_mpi(self):
        hidden = self.folder / "hidden"
        (hidden / "CL").mkdir(parents=True)
        for header in "mpi.h", "CL/cl.h", "CL/cl_platform.h", "CL/opencl.h":
            (hidden / header).write_text("#error A build for the host alone must not include this.\n")
        without = "-DTENON_OPENCL=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", f"-DCMAKE_C_FLAGS=-I{hidden}"
        build = self.fetch("clang", *without)
        self.assert_trains(build / "sample_shared")
        self.assert_trains(build / "sample_static")
        self.assertNotRegex(" ".join(libraries_of(next(build.rglob("libtenon.so")))), "OpenCL|mpi")


if __name__ == "__main__":
    unittest.main()
