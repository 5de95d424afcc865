"""The sweep in the manual: one chart with its worst cases, and the full tables for a page of their own."""

import itertools
import math
import statistics
from xml.sax.saxutils import escape

from harness import render
from harness.model import Report

SUITE = "sweep"
WORST = 12


def ratios_of(report: Report) -> dict[tuple[str, str], float]:
    """Tenon's speed over PyTorch's, by call and setting."""
    named = ((case.rpartition(": "), ratio) for case, _, ratio in render.speed_ups(report.rows))
    return {(call, setting): ratio for (call, _, setting), ratio in named if call}


def heading(report: Report) -> str:
    ratios = list(ratios_of(report).values())
    failed = sum(bool(row.failure) and row.is_tenon for row in report.rows)
    return (
        f"{report.device}; {', '.join(report.software)}. Over {len(ratios)} cases, Tenon's speed has a geometric mean "
        f"of {render.times(statistics.geometric_mean(ratios))} PyTorch's. It is slower in "
        f"{sum(ratio < 1 for ratio in ratios)}, and under 0.7 in {sum(ratio < 0.7 for ratio in ratios)}."
        + f" It failed in {failed} more."
        * bool(failed)
    )


def summary(report: Report, chart_name: str) -> str:
    """Each call appears once among the worst, in its worst setting."""
    worst: dict[str, str] = {}
    for (call, setting), ratio in sorted(ratios_of(report).items(), key=lambda each: each[1]):
        worst.setdefault(call, f"| `{call}` | {setting} | {render.times(ratio)} |")
    lines = [f"![Every case of the sweep, from the slowest to the fastest]({chart_name})", "", heading(report), ""]
    lines += ["| slowest calls | on | Tenon's speed |", "|---|---|--:|", *list(worst.values())[:WORST], ""]
    return "\n".join(lines)


def tables(report: Report) -> str:
    """A line for each call. Calls that ran in the same settings share a table."""
    calls: dict[str, dict[str, float]] = {}
    for (call, setting), ratio in ratios_of(report).items():
        calls.setdefault(call, {})[setting] = ratio
    lines = [heading(report)]
    for settings, group in itertools.groupby(calls, lambda call: list(calls[call])):
        lines += ["", f"| call | {' | '.join(settings)} |", "|---|" + "--:|" * len(settings)]
        lines += [f"| `{call}` | {' | '.join(f'{ratio:.3g}' for ratio in calls[call].values())} |" for call in group]
    return "\n".join([*lines, ""])


def chart(report: Report) -> str:
    """The cases in order of speed, on a logarithmic axis."""
    powers = sorted(map(math.log2, ratios_of(report).values()))
    left, width, top, height = 60, 880, 44, 280
    low, high = math.floor(min(powers[0], -1)), math.ceil(max(powers[-1], 1))

    def y(power: float) -> float:
        return round(top + height * (high - power) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 960 {top + height + 16}" font-family="sans-serif" '
        'font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="24" font-size="15">Speed over PyTorch in each of {len(powers)} cases: '
        f"{escape(report.device)}</text>",
    ]
    for tick in range(low, high + 1):
        parts.append(f'<path d="M{left} {y(tick)}h{width}" stroke="{"#ddd" if tick else "#222"}"/>')
        parts.append(f'<text x="{left - 8}" y="{y(tick) + 4}" text-anchor="end">{2.0**tick:.3g}</text>')
    places = [(round(left + width * (index + 0.5) / len(powers), 1), power) for index, power in enumerate(powers)]
    for colour, side in itertools.groupby(places, lambda place: "#2b6cb0" if place[1] >= 0 else "#c05621"):
        points = list(side)
        outline = " ".join(f"{x} {y(power)}" for x, power in [(points[0][0], 0), *points, (points[-1][0], 0)])
        parts.append(f'<path d="M{outline}" fill="{colour}"/>')
    return "\n".join([*parts, "</svg>"]) + "\n"
