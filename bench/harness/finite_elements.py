"""Linear systems as engineers assemble them, with scikit-fem. `cells` scales each mesh: at 1 they have from 20,000 to
200,000 unknowns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import skfem as fem
from scipy import sparse
from skfem.helpers import ddot, div, dot, grad
from skfem.models.elasticity import lame_parameters, linear_elasticity
from skfem.models.poisson import laplace, mass, unit_load


@dataclass
class System:
    a: Any
    b: Any
    coordinates: Any = None  # of the nodes of an elastic body
    mass: Any = None
    is_singular: bool = False  # the constants are its null space


def ticks(length: float, cells: float) -> Any:
    return np.linspace(0, length, max(round(cells), 1) + 1)


def square(cells: float, element: Any = None) -> Any:
    return fem.Basis(fem.MeshTri.init_tensor(ticks(1, cells), ticks(1, cells)), element or fem.ElementTriP1())


def held_at_zero(a: Any, basis: Any) -> System:
    """Under a unit load, with the boundary's unknowns taken out."""
    return System(*fem.condense(a, unit_load.assemble(basis), D=basis.get_dofs(), expand=False))


def cantilever(cells: float, ratio: float = 0.3, size: Any = (4, 1, 1), counts: Any = (48, 12, 12)) -> System:
    """A block of steel, clamped at one end, under its own weight."""
    mesh = fem.MeshHex.init_tensor(*(ticks(length, count * cells) for length, count in zip(size, counts, strict=True)))
    basis = fem.Basis(mesh, fem.ElementVector(fem.ElementHex1()), intorder=2)
    stiffness = linear_elasticity(*lame_parameters(210e9, ratio)).assemble(basis)
    inertia = fem.BilinearForm(lambda u, v, _: 7850 * dot(u, v)).assemble(basis)
    weight = fem.LinearForm(lambda v, _: -7850 * 9.81 * v[2]).assemble(basis)
    free = np.flatnonzero(basis.doflocs[0] > 0)
    return System(stiffness[free][:, free], weight[free], basis.doflocs[:, free[::3]].T, inertia[free][:, free])


def anisotropy(cells: float, angle: float) -> System:
    basis = square(300 * cells)
    along = np.array([np.cos(angle), np.sin(angle)])[:, None, None]
    form = fem.BilinearForm(lambda u, v, _: 1e-3 * dot(grad(u), grad(v)) + dot(along, grad(u)) * dot(along, grad(v)))
    return held_at_zero(form.assemble(basis), basis)


def contrast(cells: float) -> System:
    """Cubes that conduct a million times better than what surrounds them."""
    basis = fem.Basis(fem.MeshTet.init_tensor(*[ticks(1, 30 * cells)] * 3), fem.ElementTetP1(), intorder=1)
    form = fem.BilinearForm(lambda u, v, w: np.where((w.x * 5 % 2 > 1).all(axis=0), 1e6, 1) * dot(grad(u), grad(v)))
    return held_at_zero(form.assemble(basis), basis)


def convection(cells: float, stabilised: bool) -> System:
    """A recirculating wind, at a cell Peclet number of up to 10. The stabilisation is by streamline diffusion."""
    basis, width = square(300 * cells), 1 / (300 * cells)

    def form(u: Any, v: Any, w: Any) -> Any:
        x, y = 2 * w.x - 1
        wind = np.stack([y * (1 - x**2), -x * (1 - y**2)])
        upwind = stabilised * width / 2 * dot(wind, grad(v)) / np.sqrt(dot(wind, wind) + 1e-12)
        return width / 20 * dot(grad(u), grad(v)) + dot(wind, grad(u)) * (v + upwind)

    return held_at_zero(fem.BilinearForm(form).assemble(basis), basis)


def stokes(cells: float) -> System:
    """The driven cavity, with Taylor-Hood elements and one pressure held at zero."""
    velocity = square(64 * cells, fem.ElementVector(fem.ElementTriP2()))
    viscous = fem.BilinearForm(lambda u, v, _: ddot(grad(u), grad(v))).assemble(velocity)
    divergence = fem.BilinearForm(lambda u, q, _: -div(u) * q).assemble(
        velocity, velocity.with_element(fem.ElementTriP1())
    )
    a = sparse.bmat([[viscous, divergence.T], [divergence, None]], "csr")
    x = np.zeros(a.shape[0])
    x[velocity.get_dofs(lambda p: p[1] == 1).all("u^1")] = 1
    return System(*fem.condense(a, 0 * x, x, D=np.append(velocity.get_dofs().all(), velocity.N), expand=False))


def helmholtz(cells: float) -> System:
    basis = square(300 * cells)
    return held_at_zero(laplace.assemble(basis) - (60 * cells) ** 2 * mass.assemble(basis), basis)


def absorbing(cells: float) -> System:
    """Waves from a small source, which leave through walls that absorb them. It is complex symmetric."""
    basis, wavenumber = square(300 * cells), 60 * cells
    walls = mass.assemble(fem.FacetBasis(basis.mesh, basis.elem))
    source = fem.LinearForm(lambda v, w: np.exp(-200 * dot(w.x - 0.3, w.x - 0.3)) * v).assemble(basis)
    return System(laplace.assemble(basis) - wavenumber**2 * mass.assemble(basis) - 1j * wavenumber * walls, source)


def neumann(cells: float) -> System:
    """No boundary is held, and a millionth of b lies in the null space."""
    basis = square(300 * cells)
    b = fem.LinearForm(lambda v, w: np.exp(w.x[0]) * np.sin(5 * w.x[1]) * v).assemble(basis)
    b -= b.mean()
    return System(laplace.assemble(basis), b + 1e-6 * np.sqrt(np.mean(b**2)), is_singular=True)


def boundary_values(cells: float, impose: Any) -> System:
    basis = square(300 * cells)
    values = np.cos(3 * basis.doflocs[0]) + basis.doflocs[1]
    return System(*impose(laplace.assemble(basis), unit_load.assemble(basis), x=values, D=basis.get_dofs()))


SYSTEMS: dict[str, Callable[[float], System]] = {
    "elasticity": cantilever,
    "incompressible": partial(cantilever, ratio=0.499),
    "plate": partial(cantilever, size=(1, 1, 0.01), counts=(50, 50, 2)),
    "aligned": partial(anisotropy, angle=0),
    "rotated": partial(anisotropy, angle=-np.pi / 6),
    "contrast": contrast,
    "stabilised": partial(convection, stabilised=True),
    "convection": partial(convection, stabilised=False),
    "stokes": stokes,
    "helmholtz": helmholtz,
    "absorbing": absorbing,
    "neumann": neumann,
    "penalty": partial(boundary_values, impose=partial(fem.penalize, epsilon=1e-30)),
    "identity": partial(boundary_values, impose=fem.enforce),
}
