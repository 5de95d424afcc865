"""`tenon solve` with no options on finite-element systems, and `tenon eigen` on a cantilever, beside SciPy and PyAMG.

Times include setup, but not reading files or compiling kernels. Each is the least of some runs.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyamg
from harness.finite_elements import SYSTEMS, System
from scipy import sparse
from scipy.sparse import linalg

ACCURACY = 1e-4  # of x; an answer further than this from the direct solver's does not count
MODES = 6


def timed(work: Callable[[], Any], runs: int) -> tuple[float, Any]:
    least = math.inf
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        least = min(least, time.perf_counter() - start)
    return least, result


def by_splu(s: System) -> Any:
    if not s.is_singular:
        return linalg.splu(s.a.tocsc()).solve(s.b)
    return np.append(0, linalg.splu(s.a[1:, 1:].tocsc()).solve(s.b[1:] - s.b.mean()))


def by_pyamg(s: System) -> Any:
    """Smoothed aggregation under CG or BiCGStab. It is told the block size, and gets a consistent b."""
    is_symmetric = abs(s.a - s.a.T).max() <= 1e-12 * np.median(abs(s.a.diagonal()))
    a = s.a.tocsr() if s.coordinates is None else s.a.tobsr((3, 3))
    b = s.b - s.b.mean() * s.is_singular
    try:
        grids = pyamg.smoothed_aggregation_solver(a, symmetry="symmetric" if is_symmetric else "nonsymmetric")
        return grids.solve(b, tol=1e-8, maxiter=500, accel="cg" if is_symmetric else "bicgstab")
    except ValueError:  # its setup has met a NaN, as it does on a zero diagonal
        return np.full_like(b, np.nan)


def error_of(x: Any, reference: Any, s: System) -> float:
    gap, size = ((v - v.mean() * s.is_singular) for v in (x - reference, reference))
    return float(np.linalg.norm(gap) / np.linalg.norm(size))


def by_tenon(options: argparse.Namespace, *words: Any) -> tuple[float, Any]:
    command = [options.command, *words, "--device", options.device, "--json"]
    reports = [json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout) for _ in range(options.runs)]
    return min(r["setup_seconds"] + r["solve_seconds"] for r in reports), reports[0]


def compare_solves(name: str, options: argparse.Namespace, folder: Path) -> float:
    """Prints a row of the table, and returns Tenon's speed over the faster peer's, or 0 if its x is wrong."""
    s = SYSTEMS[name](options.cells)
    sparse.save_npz(folder / "A.npz", s.a, compressed=False)
    np.save(folder / "b.npy", s.b)
    own, report = by_tenon(options, "solve", folder / "A.npz", folder / "b.npy", "-o", folder / "x.npy")
    direct, reference = timed(lambda: by_splu(s), options.runs)
    multigrid, x = timed(lambda: by_pyamg(s), options.runs)
    multigrid = multigrid if error_of(x, reference, s) <= ACCURACY else math.inf
    error = error_of(np.load(folder / "x.npy"), reference, s)
    speed = min(direct, multigrid) / own if report["converged"] and error <= ACCURACY else 0
    print(
        f"| {name} | {len(s.b):,} | {report['method']}, {report['precond']} | {own:.3f} | {direct:.3f} | "
        f"{'fails' if math.isinf(multigrid) else f'{multigrid:.3f}'} | {speed:.1f} | {error:.0e} | "
        f"{report['error_estimate']:.0e} |",
        flush=True,
    )
    return speed


def compare_modes(options: argparse.Namespace, folder: Path) -> None:
    s = SYSTEMS["elasticity"](options.cells)
    sparse.save_npz(folder / "K.npz", s.a, compressed=False)
    sparse.save_npz(folder / "M.npz", s.mass, compressed=False)
    own, report = by_tenon(options, "eigen", folder / "K.npz", folder / "M.npz", "--count", str(MODES))
    peer, (values, _) = timed(lambda: linalg.eigsh(s.a.tocsc(), MODES, s.mass.tocsc(), sigma=0), options.runs)
    np.testing.assert_allclose(report["eigenvalues"], np.sort(values), 1e-6)
    print(f"{MODES} modes of the cantilever: {own:.3f} s, and {peer:.3f} s by eigsh: {peer / own:.1f} times its speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(SYSTEMS)} and modes; by default all")
    parser.add_argument("--command", default=Path(__file__).parents[1] / "build" / "tenon")
    parser.add_argument("--device", default="host")
    parser.add_argument("--cells", type=float, default=1, help="scales the meshes")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    names = options.names or [*SYSTEMS, "modes"]
    print("| system | unknowns | Tenon chose | Tenon, s | splu, s | PyAMG, s | speed-up | error | estimate |")
    print("|---|--:|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        speeds = [compare_solves(name, options, Path(folder)) for name in names if name != "modes"]
        if speeds:
            print(f"\ngeometric mean: {math.prod(speeds) ** (1 / len(speeds)):.1f} times the faster peer's speed")
        if "modes" in names:
            compare_modes(options, Path(folder))


if __name__ == "__main__":
    main()
