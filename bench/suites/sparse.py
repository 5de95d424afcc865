"""SpMV, CG and multigrid, all in f64. A solve's error is its true relative residual.

Setup is all the work that a matrix needs once its CSR arrays are on the device.
"""

import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement, fastest, native

NONE, AMG = 1, 7  # of tn_preconditioner_kind
RESIDUAL = 1.01e-8  # a peer that trusts its recurrence may end a little above the tolerance
TASKS = ("product", "solve", "set up and solve")  # the workloads of sparse.c, in the order of the peers' `Task`
FORMATS = ("CSR, algorithm 1", "CSR, algorithm 2", "COO", "SELL")  # in the order of cusparse.cu's
SLICE = 32  # rows, in SELL


def arrays_of(a: Any, vector: Array) -> list[Array]:
    return [a.indptr, a.indices, a.data, vector]


def tenon(bench: Bench, task: str, a: Any, vector: Array, precond: int = NONE, name: str = "Tenon") -> Contender:
    return bench.tenon("sparse", task, arrays_of(a, vector), numbers=[precond], name=name)


def gpu_peers(bench: Bench, task: str, a: Any, vector: Array) -> Iterator[Contender]:
    def measure(library: native.Library, form: int = 0) -> Measurement:
        return library.measure(arrays_of(a, vector), [len(vector), TASKS.index(task), form], np.empty_like(vector))

    if cusparse := native.load(bench, "cuSPARSE"):
        ways = {name: functools.partial(measure, cusparse, form) for form, name in enumerate(FORMATS)}
        padded = SLICE * np.maximum.reduceat(np.diff(a.indptr), np.arange(0, len(vector), SLICE)).sum()
        if padded > 4 * a.nnz:
            del ways["SELL"]
        yield fastest("cuSPARSE", ways)
    if task != "product" and (vienna := native.load(bench, "ViennaCL")):
        yield Contender("ViennaCL", functools.partial(measure, vienna))


def solve_case(name: str, contenders: Sequence[Contender], a: Any, b: Array) -> Case:
    return Case(name, contenders, None, RESIDUAL, error=lambda x: float(np.linalg.norm(b - a @ x) / np.linalg.norm(b)))


def ones_image(a: Any) -> Array:
    return np.asarray(a @ np.ones(a.shape[0]))


def gpu_cases(bench: Bench, matrices: Any) -> Iterator[Case]:
    def cg(name: str, a: Any, task: str, with_multigrid: bool = False) -> Case:
        b = ones_image(a)
        others = [tenon(bench, task, a, b, AMG, "Tenon, with AMG")] if with_multigrid else []
        label = "a further solve" if task == "solve" else "setup and solve"
        return solve_case(
            f"CG, {name}: {label}", [tenon(bench, task, a, b), *others, *gpu_peers(bench, task, a, b)], a, b
        )

    small, large = matrices.diffusion(32), matrices.diffusion(128)
    for task in "set up and solve", "solve":
        yield cg("diffusion 32^3", small, task)
        yield cg("diffusion 128^3", large, task, with_multigrid=True)
    yield cg("Poisson 128^3", matrices.diffusion(128, varying=False), "solve")

    graphs: dict[str, Callable[[], Any]] = {
        "7-point stencil": large.copy,
        "random tetrahedral mesh": lambda: matrices.tetrahedral_mesh(650_000),
        "random power-law graph": lambda: matrices.power_law_graph(1_000_000, 12_500_000),
    }
    if matrices.METIS_MESH.exists():
        graphs["METIS's mesh mdual"] = matrices.metis_mesh
    if matrices.WORDNET.exists():
        graphs["WordNet's definitions"] = matrices.wordnet_graph
    for name, make in graphs.items():
        m = matrices.with_random_values(make())
        x = bench.random([m.shape[0]], 2, np.float64)
        contenders = [tenon(bench, "product", m, x), *gpu_peers(bench, "product", m, x)]
        yield Case(f"SpMV, {name}, {m.nnz / 1e6:.1f}M entries", contenders, functools.partial(m.dot, x), 1e-13)


def torch_cg(torch: Any, a: Any, b: Array) -> Any:
    """On PyTorch's sparse product, which uses every core where SciPy's uses one."""
    matrix = torch.sparse_csr_tensor(*map(torch.from_numpy, (a.indptr, a.indices, a.data)), a.shape)
    x, r, p = torch.zeros(len(b), dtype=torch.float64), torch.tensor(b), torch.tensor(b)
    square = float(r @ r)
    target = 1e-16 * square
    while square > target:
        image = matrix @ p
        length, before = square / float(p @ image), square
        x.add_(p, alpha=length)
        r.sub_(image, alpha=length)
        square = float(r @ r)
        torch.add(r, p, alpha=square / before, out=p)
    return x


def host_cases(bench: Bench, matrices: Any) -> Iterator[Case]:
    a = matrices.diffusion(64)
    b = ones_image(a)
    linalg = bench.module("scipy.sparse.linalg")
    contenders = [
        tenon(bench, "set up and solve", a, b),
        bench.peer("SciPy", lambda: linalg.cg(a, b, rtol=1e-8)[0]),
        *bench.torch_peers(lambda: functools.partial(torch_cg, bench.torch, a, b)),
    ]
    yield solve_case("CG, diffusion 64^3: setup and solve", contenders, a, b)

    pyamg = bench.module("pyamg")
    peers = [bench.peer("PyAMG", lambda: pyamg.smoothed_aggregation_solver(a).solve(b, tol=1e-8, accel="cg"))]
    contenders = [tenon(bench, "set up and solve", a, b, AMG), *(peers if pyamg else [])]
    yield solve_case("AMG-CG, diffusion 64^3: setup and solve", contenders, a, b)

    market = bench.module("fast_matrix_market")
    if not market:
        return
    m = matrices.with_random_values(matrices.diffusion(113))
    x = bench.random([m.shape[0]], 2, np.float64)
    path = bench.folder / "matrix.mtx"
    market.mmwrite(path, m, symmetry="general")
    contenders = [
        bench.tenon("sparse", "load", [x], text=str(path)),
        bench.peer("fast_matrix_market", lambda: market.mmread(path), result=lambda: market.mmread(path) @ x),
    ]
    name = f"reading Matrix Market, {m.nnz / 1e6:.1f}M entries (the peer stops at triplets)"
    yield Case(name, contenders, lambda: m @ x, 1e-13, bytes=path.stat().st_size)
    path.unlink()


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.module("scipy"):
        return
    matrices = importlib.import_module("models.matrices")
    if bench.on_gpu:
        yield from gpu_cases(bench, matrices)
    if bench.on_host:
        yield from host_cases(bench, matrices)
