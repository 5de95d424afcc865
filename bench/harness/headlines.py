"""The README's summary of a GPU's report."""

from harness import render
from harness.model import Report

# What the README calls each case, and how the case's name starts.
HEADLINES = {
    "`relu(2x + yz - 1) sigmoid(x)`, 2^26 f32": "relu(2x+yz-1)",
    "matmul, 4096^3, f32": "matmul, 4096^3, f32",
    "matmul, 4096^3, f16": "matmul, 4096^3, f16",
    "training step of a small CNN": "training step, CNN",
    "ResNet-50, batch 64, f16": "ResNet-50 forward, f16",
    "causal attention and its gradient, 8192 tokens, f16": "causal attention and its gradient, 16 heads of 8192 x 128",
    "a token of Llama 1B, f16": "a token of Llama 1B, f16",
    "the same in Q4_0": "a token of Llama 1B, Q4_0",
    "CG on 2 million unknowns, with setup": "CG, diffusion 128^3: setup",
    "the same, for a further right-hand side": "CG, diffusion 128^3: a further",
}
MOST_LOSSES = 6


def summary(report: Report) -> str:
    """The headline cases beside every peer, and the worst other loss of each kind, which is a name's first word."""
    lines = [f"On an {report.device.split(',')[0]}, through OpenCL:", ""]
    lines += ["| work | Tenon's time | its speed, as a multiple of each peer's |", "|---|--:|---|"]
    shown = set()
    for label, start in HEADLINES.items():
        rows = next((rows for rows in render.by_case(report.rows) if rows[0].case.startswith(start)), None)
        if not rows or rows[0].failure:
            raise ValueError(f'the README needs a result for "{start}", and this run has none')
        peers = (row for row in rows if not row.is_tenon and not row.failure)
        ratios = "; ".join(f"{render.times(peer.median / rows[0].median)} {peer.contender}" for peer in peers)
        lines.append(f"| {label} | {render.duration(rows[0].median)} | {ratios} |")
        shown.add(rows[0].case)

    worst: dict[str, str] = {}
    for case, peer, ratio in render.slowest_first([row for row in report.rows if row.case not in shown]):
        worst.setdefault(case.split()[0].rstrip(","), f"- {case}: {render.times(ratio)} {peer}")
    if worst:
        lines += ["", "Its largest losses among the other cases:", "", *list(worst.values())[:MOST_LOSSES]]
    return "\n".join([*lines, ""])
