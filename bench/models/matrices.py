"""The sparse suite's matrices, in SciPy's CSR form. The real ones are read from where Debian's packages put them."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench
from scipy import sparse, spatial

METIS_MESH = Path("/usr/share/doc/libmetis-dev/examples/graphs/mdual.graph")  # libmetis-doc
WORDNET = Path("/usr/share/wordnet")  # wordnet-base
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


def diffusion(side: int, varying: bool = True, seed: int = 0) -> Any:
    """The 7-point stencil on a cube that is held at zero, with a random conductivity from 0.5 to 1.5 on each edge.
    Without `varying` it is Poisson's, whose values Tenon stores in a byte."""
    random = np.random.default_rng(seed)
    diagonal, bands, offsets = np.zeros(3 * (side,)), [], []
    for axis in range(3):
        shape = side + 1, side, side
        edges = random.uniform(0.5, 1.5, shape) if varying else np.ones(shape)
        diagonal += np.moveaxis(edges[:-1] + edges[1:], 0, axis)
        edges[-1] = 0
        stride = side ** (2 - axis)
        bands += 2 * [-np.moveaxis(edges[1:], 0, axis).ravel()[:-stride]]
        offsets += [stride, -stride]
    return sparse.diags([diagonal.ravel(), *bands], [0, *offsets], format="csr")


def brick_stiffness(poisson: float) -> Any:
    """Of a trilinear unit cube of unit modulus, as [corner, axis, corner, axis]."""
    signs = 2 * CORNERS - 1
    shapes = (1 + signs[:, None] * signs / np.sqrt(3)) / 2  # [Gauss point, corner, axis]
    slopes = signs * shapes.prod(axis=2, keepdims=True) / shapes
    products = np.einsum("gai,gbj->aibj", slopes, slopes) / 8
    shear = products.transpose(0, 3, 2, 1) + np.einsum("akbk,ij->aibj", products, np.eye(3))
    return (poisson / (1 - 2 * poisson) * products + shear / 2) / (1 + poisson)


def cantilever(length: int, side: int) -> tuple[Any, Any]:
    """A beam of bricks with random moduli from 0.5 to 1.5, clamped at one end; and the places of its free nodes."""
    shape = np.array([length, side, side])
    moduli = np.zeros(shape + 1)
    moduli[:-1, 1:-1, 1:-1] = np.random.default_rng(0).uniform(0.5, 1.5, (length, side - 1, side - 1))
    around = np.stack([moduli[tuple(map(slice, 1 - corner, 1 - corner + shape))].ravel() for corner in CORNERS], 1)
    stencils, brick = np.zeros((8, 3, 3, 3, 3, 3)), brick_stiffness(0.3)
    for (own, corner), (other, neighbour) in itertools.product(enumerate(CORNERS), repeat=2):
        x, y, z = 1 + neighbour - corner
        stencils[own, :, x, y, z] = brick[own, :, other]
    places = np.indices((length, side, side), np.int32).reshape(3, -1).T
    neighbours = places[:, None] + np.indices((3, 3, 3), np.int32).reshape(3, -1).T - 1
    exists = np.repeat(((neighbours >= 0) & (neighbours < shape)).all(axis=2), 3, axis=1)
    columns = (neighbours @ np.array([side * side, side, 1], np.int32))[..., None] * 3 + np.arange(3, dtype=np.int32)
    kept = np.tile(exists, 3)
    values = (around @ stencils.reshape(8, -1))[kept]
    starts = np.append(0, np.repeat(exists.sum(axis=1), 3).cumsum())
    return sparse.csr_matrix((values, np.tile(columns.reshape(-1, 81), 3)[kept], starts)), places.astype(np.float64)


def tetrahedral_mesh(nodes: int) -> Any:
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


def power_law_graph(nodes: int, edges: int) -> Any:
    """Chung and Lu's model, with degrees of exponent 2.25 and nodes in random order."""
    random = np.random.default_rng(0)
    ends = random.permutation(nodes)[(nodes * random.random((2, edges)) ** 5).astype(np.int64)]
    return sparse.csr_matrix((np.ones(edges), (ends[0], ends[1])), (nodes, nodes))


def metis_mesh() -> Any:
    """The dual graph of a finite-element mesh, from METIS's examples (Karypis and Kumar)."""
    _, *lines = METIS_MESH.read_text(encoding="ascii").splitlines()
    rows = [line.split() for line in lines]
    columns = np.array([number for row in rows for number in row], np.int32) - 1
    return sparse.csr_matrix((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])), 2 * (len(rows),))


def wordnet_graph() -> Any:
    """Each word of Princeton's WordNet is linked to and from the words that define it, so common words are hubs."""
    numbers: dict[str, int] = {}
    ends: list[tuple[int, int]] = []
    for path in sorted(WORDNET.glob("data.*")):
        for head, gloss in re.findall(r"^(\d.*?) \| (.*)", path.read_text(encoding="ascii").lower(), re.MULTILINE):
            fields = head.split()
            words = [numbers.setdefault(word, len(numbers)) for word in fields[4 : 4 + 2 * int(fields[3], 16) : 2]]
            defining = [numbers.setdefault(word, len(numbers)) for word in re.findall("[a-z]+", gloss)]
            ends += itertools.product(words, defining)
    graph = sparse.csr_matrix((np.ones(len(ends)), tuple(np.transpose(ends))), 2 * (len(numbers),))
    return graph + graph.T


def with_random_values(a: Any) -> Any:
    """Tenon stores values such as -1 and 6 in a byte. These take all eight."""
    a.sort_indices()
    a.data = Bench.random([a.nnz], 1, np.float64)
    return a
