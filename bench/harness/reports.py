"""Reports in files, and in the pages of the manual."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from harness import headlines, render, sweep_page
from harness.model import Report, Row


def read(path: Path) -> Report:
    try:
        run = json.loads(path.read_text(encoding="utf-8"))
        return Report(run["device"], run["software"], [Row(**row) for row in run["rows"]], run.get("kind", ""))
    except (KeyError, TypeError, ValueError) as failure:
        raise ValueError(f"{path} is not a report that --output wrote: {failure}") from failure


def merge(paths: Sequence[Path]) -> Report:
    """Of a case that several runs have, the last one counts."""
    runs = [read(path) for path in paths]
    devices = {run.device for run in runs}
    if len(devices) > 1:
        raise ValueError(f"these runs are of different devices: {'; '.join(sorted(devices))}")
    software = list(dict.fromkeys(name for run in runs for name in run.software))
    cases = {(rows[0].suite, rows[0].case): rows for run in runs for rows in render.by_case(run.rows)}
    return Report(devices.pop(), software, [row for rows in cases.values() for row in rows], runs[0].kind)


def write(report: Report, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    texts = {"json": json.dumps(asdict(report), indent=1), "md": render.table(report), "svg": render.chart(report)}
    for suffix, text in texts.items():
        Path(f"{stem}.{suffix}").write_text(text, encoding="utf-8")


def replace_block(page: Path, name: str, text: str) -> None:
    """Puts `text` between the page's two lines <!-- NAME -->."""
    marker = f"<!-- {name} -->\n"
    parts = page.read_text(encoding="utf-8").split(marker)
    if len(parts) != 3:
        raise ValueError(f"{page} must have the line {marker.strip()} twice")
    page.write_text(marker.join([parts[0], f"{text}\n", parts[2]]), encoding="utf-8")


def update_page(report: Report, page: Path, name: str) -> None:
    chart = f"![Tenon's speed over the fastest peer's]({name}.svg)"
    replace_block(page, name, "\n".join([f"{chart}\n", render.losses(report), render.table(report)]))


def publish_sweep(report: Report, docs: Path) -> None:
    name = f"sweep-{report.kind}"
    replace_block(docs / "performance.md", name, sweep_page.summary(report, f"{name}.svg"))
    replace_block(docs / "sweep.md", report.kind, sweep_page.tables(report))
    (docs / f"{name}.svg").write_text(sweep_page.chart(report), encoding="utf-8")


def publish(report: Report, root: Path) -> None:
    """Rewrites every figure of the manual that comes from this kind of device."""
    if report.kind not in ("gpu", "host"):
        raise ValueError("the manual has figures only for a GPU and for host")
    if swept := [row for row in report.rows if row.suite == sweep_page.SUITE]:
        publish_sweep(replace(report, rows=swept), root / "docs")
    report = replace(report, rows=[row for row in report.rows if row.suite != sweep_page.SUITE])
    if not report.rows:
        return
    if report.kind == "gpu":
        replace_block(root / "README.md", "speed", headlines.summary(report))
    update_page(report, root / "docs" / "performance.md", report.kind)
    (root / "docs" / f"{report.kind}.svg").write_text(render.chart(report), encoding="utf-8")
