"""A report as a Markdown table, and as an SVG chart."""

import itertools
import math
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from harness.model import Report, Row


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:#.3g}".rstrip(".") + f" {unit}"


def rate(row: Row) -> str:
    if row.flops:
        return f"{row.flops / row.median / 1e12:.3g} TFLOP/s"
    return f"{row.bytes / row.median / 1e9:.{0 if row.bytes > row.median * 1e11 else 1}f} GB/s" if row.bytes else ""


def line(row: Row) -> str:
    """For the terminal, as the row is measured."""
    outcome = row.failure or f"{duration(row.median):>9} ±{row.spread / 2:4.0%} {rate(row):>14}  error {row.error:.0e}"
    ratio = f"  {row.median / row.baseline:.3f} of the other build's time" if row.baseline else ""
    return f"{row.case:<44} {row.contender:<22} {outcome}{ratio}  {row.note}".rstrip()


def against_baseline(report: Report) -> str:
    """The rows that another build ran too, with the one that lost most last."""
    rows = sorted((row for row in report.rows if row.baseline), key=lambda row: row.median / row.baseline)
    if not rows:
        return ""
    lines = ["", "ratio      this     other"]
    lines += [
        f"{row.median / row.baseline:5.3f} {duration(row.median):>9} {duration(row.baseline):>9} "
        f"±{row.spread / 2:3.0%}  {row.case}{row.contender.removeprefix('Tenon')}"
        for row in rows
    ]
    slower = sum(row.median > 1.03 * row.baseline for row in rows)
    return "\n".join([*lines, f"{slower} of {len(rows)} rows are more than 3% slower than with the other build.", ""])


def by_case(rows: Sequence[Row]) -> Iterator[list[Row]]:
    return (list(group) for _, group in itertools.groupby(rows, lambda row: (row.suite, row.case)))


def table_line(row: Row, first: Row) -> str:
    if row.failure:
        cells = [f"failed: {row.failure}", "", "", "", ""]
    else:
        ratio = "" if row.is_tenon or first.failure or not first.is_tenon else times(row.median / first.median)
        cells = [f"{duration(row.median)} ±{row.spread / 2:.0%}", rate(row), ratio, f"{row.error:.0e}", row.note]
    cells = [row.case if row is first else "", row.contender, *cells]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table(report: Report) -> str:
    lines = [f"{report.device}; {', '.join(report.software)}."]
    for suite, rows in itertools.groupby(report.rows, lambda row: row.suite):
        lines += ["", f"| {suite} | library | time | rate | Tenon's speed-up | error | note |"]
        lines += ["|---|---|--:|--:|--:|--:|---|"]
        lines += [table_line(row, case[0]) for case in by_case(list(rows)) for row in case]
    return "\n".join(lines) + "\n"


def speed_ups(rows: Sequence[Row]) -> Iterator[tuple[str, str, float]]:
    """Each case's name, its fastest peer, and Tenon's speed over that peer's."""
    for first, *others in by_case(rows):
        peers = [row for row in others if not row.failure and not row.is_tenon]
        if first.is_tenon and not first.failure and peers:
            fastest = min(peers, key=lambda row: row.median)
            yield first.case, fastest.contender, fastest.median / first.median


def times(ratio: float) -> str:
    return (
        f"{ratio:.{0 if ratio >= 9.95 else 1 if ratio >= 1.95 else 2 if ratio >= 0.095 else 3}f}\N{MULTIPLICATION SIGN}"
    )


def slowest_first(rows: Sequence[Row]) -> list[tuple[str, str, float]]:
    """The speed-ups that are below 0.9."""
    return sorted((each for each in speed_ups(rows) if each[2] < 0.9), key=lambda each: each[2])


def losses(report: Report) -> str:
    lines = [f"| {case} | {times(ratio)} {peer} |" for case, peer, ratio in slowest_first(report.rows)]
    return "\n".join(["| where Tenon is more than 10% slower | its speed |", "|---|---|", *lines, ""]) if lines else ""


def chart(report: Report) -> str:
    """Bars on a logarithmic axis, which start at equal speed."""
    bars = list(speed_ups(report.rows))
    left, width, top, pitch = 400, 360, 64, 20
    powers = [math.log2(ratio) for _, _, ratio in bars]
    low, high = math.floor(min([-1.0, *powers])), math.ceil(max([1.0, *powers]))
    bottom = top + pitch * len(bars)

    def x(power: float) -> float:
        return round(left + width * (power - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 960 {bottom + 16}" font-family="sans-serif" '
        'font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="24" font-size="15">Speed over the fastest peer: {escape(report.device)}</text>',
    ]
    for tick in range(low, high + 1):
        colour = "#ddd" if tick else "#222"
        parts.append(f'<path d="M{x(tick)} {top - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(f'<text x="{x(tick)}" y="{top - 12}" text-anchor="middle">{2.0**tick:g}</text>')
    for index, ((name, peer, ratio), power) in enumerate(zip(bars, powers, strict=True)):
        y, colour = top + pitch * index, "#2b6cb0" if power >= 0 else "#c05621"
        parts += [
            f'<text x="{left - 10}" y="{y + 12}" text-anchor="end">{escape(name)}</text>',
            f'<path d="M{x(0)} {y + 8}H{x(power)}" stroke="{colour}" stroke-width="14"/>',
            f'<text x="{left + width + 12}" y="{y + 12}">{times(ratio)} {escape(peer)}</text>',
        ]
    return "\n".join([*parts, "</svg>"]) + "\n"
