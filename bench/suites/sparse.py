"""Sparse products, CG and multigrid, all in f64. A solve's error is its true relative residual.

cuSPARSE needs `nvcc` on the path, and ViennaCL its headers where `c++` finds them.
"""

import ctypes
import functools
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement
from harness.timing import take_samples

PEERS = Path(__file__).parents[1] / "peers"
NONE, AMG = 1, 7  # of tn_preconditioner_kind
RESIDUAL = 1.01e-8  # a peer that trusts its recurrence may end a little above the tolerance


def poisson(sparse: Any, side: int) -> Any:
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    return sparse.kronsum(sparse.kronsum(line, line), line).tocsr()


def tetrahedral_mesh(sparse: Any, spatial: Any, nodes: int) -> Any:
    """The edges of the Delaunay mesh of random points, numbered for a narrow band. Overlapping slabs share the work."""
    points = np.random.default_rng(0).random((nodes, 3))
    points = points[np.argsort(points[:, 0])]
    cuts = np.linspace(0, nodes, 17, dtype=int)
    overlap = int(2 * nodes ** (2 / 3))

    def edges(first: int, end: int) -> Any:
        low = max(first - overlap, 0)
        starts, others = spatial.Delaunay(points[low : end + overlap]).vertex_neighbor_vertices
        slab = sparse.csr_matrix((np.ones(len(others)), others + low, starts), (len(starts) - 1, nodes))
        return slab[first - low : end - low]

    with ThreadPoolExecutor() as pool:
        graph = sparse.vstack(list(pool.map(edges, cuts[:-1], cuts[1:])))
    graph = (graph + graph.T + sparse.identity(nodes)).tocsr()
    order = sparse.csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
    return graph[order][:, order]


def power_law_graph(sparse: Any, nodes: int, edges: int) -> Any:
    """Chung and Lu's model, with degrees of exponent 2.25 and nodes in random order."""
    random = np.random.default_rng(0)
    ends = random.permutation(nodes)[(nodes * random.random((2, edges)) ** 5).astype(np.int64)]
    return sparse.csr_matrix((np.ones(edges), (ends[0], ends[1])), (nodes, nodes))


def with_random_values(a: Any) -> Any:
    """Tenon stores values such as -1 and 6 in a byte. These take all eight."""
    a.sort_indices()
    a.data = Bench.random([a.nnz], 1, np.float64)
    return a


class Library:
    """A peer in bench/peers, with the functions begin, solve or product, synchronise and end."""

    def __init__(self, bench: Bench, name: str, source: str, command: Sequence[str]) -> None:
        self.bench, self.name = bench, name
        self.path = (bench.build / f"peer-{source}").with_suffix(".so")
        stale = not self.path.exists() or self.path.stat().st_mtime < (PEERS / source).stat().st_mtime
        if stale and bench.wants(name) and shutil.which(command[0]):
            self.path.unlink(missing_ok=True)
            arguments = [command[0], "-O2", "-shared", "-o", str(self.path), str(PEERS / source), *command[1:]]
            subprocess.run(arguments, capture_output=True, check=False)

    def contenders(self, function: str, a: Any, vector: Array) -> list[Contender]:
        def measure() -> Measurement:
            library = ctypes.CDLL(str(self.path))
            library.begin(len(vector), a.indptr.ctypes, a.indices.ctypes, a.data.ctypes, vector.ctypes)
            iterations = library[function]()
            seconds = take_samples(library[function], library.synchronise, self.bench.method)
            result = np.empty_like(vector)
            library.end(result.ctypes)
            return Measurement(seconds, result, f"{iterations} iterations" if iterations else "")

        return [Contender(self.name, measure)] if self.path.exists() and self.bench.wants(self.name) else []


def tenon(bench: Bench, workload: str, a: Any, vector: Array, precond: int = NONE) -> Contender:
    return bench.tenon("sparse", workload, [a.indptr, a.indices, a.data, vector], numbers=[precond])


def solve_case(name: str, contenders: Sequence[Contender], a: Any, b: Array) -> Case:
    return Case(name, contenders, None, RESIDUAL, error=lambda x: float(np.linalg.norm(b - a @ x) / np.linalg.norm(b)))


def ones_image(a: Any) -> Array:
    return np.asarray(a @ np.ones(a.shape[0]))


def gpu_cases(bench: Bench, sparse: Any) -> Iterator[Case]:
    cuda = Library(bench, "cuSPARSE", "cusparse.cu", ["nvcc", "-Xcompiler", "-fPIC", "-lcusparse", "-lcublas"])
    vienna = Library(bench, "ViennaCL", "viennacl.cpp", ["c++", "-fPIC", "-lOpenCL"])

    def cg(name: str, a: Any) -> Case:
        b = ones_image(a)
        peers = cuda.contenders("solve", a, b) + vienna.contenders("solve", a, b)
        return solve_case(name, [tenon(bench, "solve", a, b), *peers], a, b)

    yield cg("CG, Poisson 32^3", poisson(sparse, 32))
    a = poisson(sparse, 128)
    yield cg("CG, Poisson 128^3", a)
    yield cg("CG, Poisson 128^3 times 0.1, so that its values need f64", 0.1 * a)
    b = ones_image(a)
    contenders = [tenon(bench, "multigrid", a, b), *cuda.contenders("solve", a, b)]
    yield solve_case("AMG-CG, Poisson 128^3, solve only, against plain CG", contenders, a, b)

    matrices: dict[str, Callable[[], Any]] = {
        "7-point stencil": a.copy,
        "tetrahedral mesh": lambda: tetrahedral_mesh(sparse, bench.module("scipy.spatial"), 650_000),
        "power-law graph": lambda: power_law_graph(sparse, 1_000_000, 12_500_000),
    }
    for name, make in matrices.items():
        m = with_random_values(make())
        x = bench.random([m.shape[0]], 2, np.float64)
        contenders = [tenon(bench, "product", m, x), *cuda.contenders("product", m, x)]
        yield Case(f"product, {name}, {m.nnz / 1e6:.1f}M entries", contenders, functools.partial(m.dot, x), 1e-13)


def host_cases(bench: Bench, sparse: Any) -> Iterator[Case]:
    a = poisson(sparse, 64)
    b = ones_image(a)
    linalg = bench.module("scipy.sparse.linalg")
    peers = [bench.peer("SciPy", lambda: linalg.cg(a, b, rtol=1e-8)[0])]
    yield solve_case("CG, Poisson 64^3", [tenon(bench, "solve", a, b), *peers], a, b)

    pyamg = bench.module("pyamg")
    peers = [bench.peer("PyAMG", lambda: pyamg.smoothed_aggregation_solver(a).solve(b, tol=1e-8, accel="cg"))]
    contenders = [tenon(bench, "solve", a, b, AMG), *(peers if pyamg else [])]
    yield solve_case("AMG-CG, Poisson 64^3, setup and solve", contenders, a, b)

    market = bench.module("fast_matrix_market")
    if not market:
        return
    m = with_random_values(poisson(sparse, 113))
    x = bench.random([m.shape[0]], 2, np.float64)
    path = bench.folder / "matrix.mtx"
    market.mmwrite(path, m, symmetry="general")
    contenders = [
        bench.tenon("sparse", "load", [x], text=str(path)),
        bench.peer("fast_matrix_market", lambda: market.mmread(path), result=lambda: market.mmread(path) @ x),
    ]
    name = f"read Matrix Market, {m.nnz / 1e6:.1f}M entries (the peer stops at triplets)"
    yield Case(name, contenders, lambda: m @ x, 1e-13, bytes=path.stat().st_size)
    path.unlink()


def cases(bench: Bench) -> Iterator[Case]:
    sparse = bench.module("scipy") and bench.module("scipy.sparse")
    if sparse and bench.on_gpu:
        yield from gpu_cases(bench, sparse)
    if sparse and bench.on_host:
        yield from host_cases(bench, sparse)
