"""Measures Tenon beside the peers that are installed, on the same inputs, and checks every result."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import render, sweep_page
from harness.bench import Bench, Settings, keep_freed_memory
from harness.measure import geometric_means, measure_case
from harness.model import Report, Row
from harness.reports import merge, publish, update_page, write
from harness.tenon import ProgramError
from harness.timing import Method

ROOT = Path(__file__).resolve().parents[2]
SUITES = [module.name for module in pkgutil.iter_modules([str(ROOT / "bench" / "suites")])]
WRITING_SECONDS = 3


@dataclass(frozen=True)
class Selection:
    """Which cases run. Cases are dealt to the parts in turn; those of one name before ": " share compiled kernels,
    and stay together."""

    only: Sequence[str]
    part: int = 1
    parts: int = 1
    _subjects: dict[str, int] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        if self.only and not any(text in name for text in self.only):
            return False
        number = self._subjects.setdefault(name.rpartition(": ")[0] or name, len(self._subjects))
        return number % self.parts == self.part - 1


def parse_part(text: str) -> tuple[int, int]:
    part, _, parts = text.partition("/")
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise argparse.ArgumentTypeError(f"{text} is not a part such as 2/5")
    return int(part), int(parts)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all but the sweep by default")
    add("--device", metavar="SPEC", help="as for tn_open; $TENON_DEVICE or the best one by default")
    add("--build", metavar="DIR", type=Path, default=ROOT / "build", help="CMake's build folder")
    add("--only", metavar="TEXT", action="append", default=[], help="run just the cases with this in their name")
    add("--part", metavar="I/N", type=parse_part, default=(1, 1), help="run one of N parts, which --merge joins")
    add("--without", metavar="TEXT", action="append", default=[], help="leave out peers with this in their name")
    add("--alone", action="store_true", help="leave out every peer")
    add("--against", metavar="LIBRARY", type=Path, help="also time Tenon's side on this other libtenon.so, in turn")
    add("--quick", action="store_true", help="take five samples rather than fifteen")
    add("--output", metavar="STEM", type=Path, help="write STEM.json, STEM.md and STEM.svg")
    add("--page", metavar="FILE", type=Path, help="also put the table between this page's two <!-- STEM --> lines")
    add("--merge", metavar="JSON", type=Path, nargs="+", help="measure nothing: report these earlier runs as one")
    add("--publish", action="store_true", help="rewrite the figures of the README and docs/performance.md")
    arguments = parser.parse_args()
    for suite in set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {suite}; there are {', '.join(SUITES)}")
    if arguments.page and not arguments.output:
        parser.error("--page needs --output")
    if arguments.against and not arguments.against.is_file():
        parser.error(f"--against needs the libtenon.so of another build, and {arguments.against} is no file")
    return arguments


def run_suite(bench: Bench, suite: str, selection: Selection) -> Iterator[Row]:
    means: dict[str, list[list[Row]]] = {}
    try:
        module = importlib.import_module(f"suites.{suite}")
        keep_freed_memory(bench.on_host and not hasattr(module, "FRESH_MEMORY"))
        for case in module.cases(bench):
            rows = list(measure_case(bench, suite, case)) if selection.has(case.name) else []
            means.setdefault(case.mean, []).append(rows)
            yield from rows
        for name in filter(None, means):
            yield from geometric_means(name, means[name])
    except Exception as failure:  # the other suites' results must not be lost
        yield Row(suite, "the suite stopped", "Tenon", failure=f"{type(failure).__name__}: {failure}".splitlines()[0])
    finally:
        bench.end_suite()


def measure(arguments: argparse.Namespace) -> Report:
    """Writes the report again every few seconds, so that an interrupted run keeps what it has measured."""
    method = Method(samples=5) if arguments.quick else Method()
    settings = Settings(
        arguments.build, arguments.device, method, arguments.without, arguments.alone, arguments.against
    )
    selection = Selection(arguments.only, *arguments.part)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(prefix="tenon-compare-") as folder:
        bench = Bench(settings, Path(folder))
        detail = f"{bench.device['units']} threads" if bench.on_host else f"driver {bench.device['driver']}"
        kind = "gpu" if bench.on_gpu else "host" if bench.on_host else "other"
        report = Report(f"{bench.device['name']}, {detail}", [], rows, kind)
        print(report.device, flush=True)
        due = 0.0
        for suite in arguments.suites or [each for each in SUITES if each != sweep_page.SUITE]:
            start, before = time.perf_counter(), len(rows)
            for row in run_suite(bench, suite, selection):
                print(render.line(row), flush=True)
                rows.append(row)
                report = replace(report, software=[f"{name} {version}" for name, version in bench.software.items()])
                if arguments.output and time.perf_counter() > due:
                    write(report, arguments.output)
                    due = time.perf_counter() + WRITING_SECONDS
            if len(rows) > before:
                print(f"({suite} took {time.perf_counter() - start:.0f} s)", flush=True)
    return report


def main() -> int:
    """The exit status is 1 if Tenon failed or was wrong in any case, or if nothing ran."""
    arguments = parse_arguments()
    try:
        report = merge(arguments.merge) if arguments.merge else measure(arguments)
        if not report.rows:
            raise ValueError("no case of these suites matches and suits this device")
        if arguments.output:
            write(report, arguments.output)
        elif arguments.merge and not arguments.publish:
            print(render.table(report), end="")
        print(render.against_baseline(report), end="")
        if arguments.page:
            update_page(report, arguments.page, arguments.output.name)
        if arguments.publish:
            publish(report, ROOT)
    except (OSError, ProgramError, ValueError) as failure:
        print(f"bench/compare: {failure}", file=sys.stderr)
        return 1
    return int(any(row.failure and row.is_tenon for row in report.rows))
