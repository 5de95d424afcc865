"""Compiles and runs the samples of README.md and docs/, and follows their links. docs/contributing.md has the rules."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

ROOT, BUILD = Path(os.environ["TENON_SOURCE"]), Path(os.environ["TENON_BUILD"])
sys.path.insert(0, str(ROOT / "tests/support"))
from linear_model import linear_model  # noqa: E402

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])

FENCE = re.compile(r"^(?:<!-- given:((?:(?!-->).)*)-->\n+)?```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# An include, a definition on one line, or one that runs to a closing brace in the first column.
FILE_SCOPE = re.compile(r"^#include.*|^(?:static|typedef)\b(?:.*[;}](?: */\*.*)?$|(?:.*\n)+?\}.*)", re.MULTILINE)
FRAME = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-function"
%s
int main(void) {
    tn_device *dev;
    tn_open(NULL, &dev);
    tn_scope page_scope = tn_scope_begin();
%s
    return tn_scope_end(page_scope) != TN_OK && fputs(tn_error(), stderr) != EOF;
}
"""


@dataclass
class Block:
    kind: str
    text: str
    given: str
    line: int
    output: str = ""


def blocks_of(page):
    text, blocks = page.read_text(), []
    for found in FENCE.finditer(text):
        if found[2] == "output":
            blocks[-1].output = found[3]
        else:
            blocks.append(Block(found[2], found[3], found[1] or "", text.count("\n", 0, found.start(3)) + 1))
    return blocks


def program_of(page, fragments):
    """Each fragment is a block inside the one before, so it sees their names and may declare them again."""
    definitions, statements = [], []
    for block in fragments:
        definitions += FILE_SCOPE.findall(block.text)
        body = FILE_SCOPE.sub(lambda found: "\n" * found[0].count("\n"), block.text)
        statements.append(f'{{ {block.given} {{\n#line {block.line} "{page}"\n{body}')
    return FRAME % ("\n".join(definitions), "".join(statements) + "}}" * len(fragments))


def squeezed(text):
    return " ".join(text.split())


def write_inputs(folder):
    generator = np.random.default_rng(1)
    np.save(folder / "images.npy", generator.random((64, 784), np.float32))
    np.save(folder / "labels.npy", generator.integers(0, 10, 64))
    scipy.io.mmwrite(folder / "A.mtx", scipy.sparse.diags([-1, 2.5, -1], [-1, 0, 1], shape=(100, 100)))
    np.save(folder / "b.npy", np.ones(100))
    (folder / "model.onnx").write_bytes(linear_model(generator.normal(0, 0.1, (784, 10))))


class Samples(unittest.TestCase):
    def execute(self, *command, **options):
        environment = os.environ | {"PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"}
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 300}
        done = subprocess.run(command, cwd=self.folder, env=environment, **options)
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def assert_shows(self, printed, shown):
        self.assertRegex(
            squeezed(printed), ".*".join(re.escape(part.strip()) for part in squeezed(shown).split("...")) or "^"
        )

    def need_mpi(self):
        if "TENON_MPIEXEC" not in os.environ or not shutil.which("mpicc"):
            self.skipTest("MPI is not installed")

    def check_program(self, source, blocks):
        compiler, libraries, launcher = "cc", ["-ltenon", "-lm"], []
        if "tenon/opencl.h" in source:
            libraries += ["-DCL_TARGET_OPENCL_VERSION=120", "-lOpenCL"]
        if "tenon/mpi.h" in source:
            self.need_mpi()
            compiler, launcher = "mpicc", [os.environ["TENON_MPIEXEC"], "-n", "2"]
            libraries.append("-ltenon-mpi")
        flags = ["-std=c11", "-Wall", "-Wextra", "-Wconversion", "-Werror", f"-I{ROOT}/include"]
        (self.folder / "sample.c").write_text(source)
        self.execute(compiler, *flags, "sample.c", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", *libraries)
        printed = self.execute(*launcher, "./a.out")
        for block in blocks:
            self.assert_shows(printed, block.output)

    def check_session(self, text):
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            if "mpirun" in command:
                self.need_mpi()
            self.assert_shows(self.execute("bash", "-c", command), shown)

    def check_page(self, page):
        blocks = blocks_of(page)
        fragments = [block for block in blocks if block.kind == "c" and "int main(" not in block.text]
        if fragments:
            with self.subTest(page.name):
                self.check_program(program_of(page, fragments), fragments)
        for block in blocks:
            with self.subTest(f"{page.name}:{block.line}"):
                if block.kind == "console":
                    self.check_session(block.text)
                elif block.kind == "diff":
                    self.execute("patch", "--dry-run", "--force", "--fuzz=0", "-p1", "-d", ROOT, input=block.text)
                elif block.kind == "c" and block not in fragments:
                    self.check_program(f'#line {block.line} "{page}"\n{block.text}', [block])

    def test_samples_run_and_print_what_is_shown(self):
        left_out = {ROOT / "docs/api.md"} | (set() if (BUILD / "onnx").exists() else {ROOT / "docs/onnx.md"})
        for page in sorted(set(PAGES) - left_out):
            with tempfile.TemporaryDirectory() as folder:
                self.folder = Path(folder)
                write_inputs(self.folder)
                self.check_page(page)

    def test_excerpts_are_in_the_tree(self):
        folders = "include", "src", "cli", "examples", "tests"
        files = [
            path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".cl")
        ]
        tree = squeezed(" ".join(path.read_text().replace("TN_API", "").replace("\\\n", " ") for path in files))
        excerpts = [(page, block) for page in PAGES for block in blocks_of(page) if block.kind == "c excerpt"]
        self.assertTrue(excerpts)
        stale = [
            f"{page.name}:{block.line}"
            for page, block in excerpts
            for part in re.split(r"^\s*\.\.\.$", block.text.replace("TN_API", ""), flags=re.MULTILINE)
            if squeezed(part) not in tree
        ]
        self.assertEqual(stale, [])

    def test_links_lead_somewhere(self):
        def anchors(page):
            headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
            return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

        broken = []
        for page in PAGES:
            prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
            for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
                target = page.parent / name if name else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.name}: {name}#{anchor}")
        self.assertEqual(broken, [])


if __name__ == "__main__":
    unittest.main()
