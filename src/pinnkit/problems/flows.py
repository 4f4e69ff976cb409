"""Steady flows, and a potential between obstacles."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy import pi
from torch import Tensor

from pinnkit.geometry import Box, Disk, Domain
from pinnkit.problem import Dirichlet, Equation, Problem, Term
from pinnkit.problems.case import Case


def _navier_stokes(viscosity: float) -> Equation:
    def navier_stokes(
        u: Tensor, v: Tensor, grad_u: Tensor, grad_v: Tensor, p_x: Tensor, p_y: Tensor, lap_u: Tensor, lap_v: Tensor
    ) -> tuple[Tensor, ...]:
        (u_x, u_y), (v_x, v_y) = grad_u.T, grad_v.T
        return u * u_x + v * u_y + p_x - viscosity * lap_u, u * v_x + v * v_y + p_y - viscosity * lap_v, u_x + v_y

    return Equation(navier_stokes)


def kovasznay(reynolds: float = 40.0) -> Case:
    """The wake of a grid on [−0.5, 1] × [−0.5, 1.5], with its velocity on the boundary and p(0, 0) = 0."""
    rate, box = reynolds / 2 - (reynolds**2 / 4 + 4 * pi**2) ** 0.5, Box(x=(-0.5, 1), y=(-0.5, 1.5))
    exact: dict[str, Callable[..., np.ndarray]] = {
        "u": lambda x, y: 1 - np.exp(rate * x) * np.cos(2 * pi * y),
        "v": lambda x, y: rate / (2 * pi) * np.exp(rate * x) * np.sin(2 * pi * y),
        "p": lambda x: (1 - np.exp(2 * rate * x)) / 2,
    }
    terms = [_navier_stokes(1 / reynolds), Dirichlet(u=exact["u"], v=exact["v"]), Dirichlet(p=0, on=box.face(x=0, y=0))]
    return Case(Problem(box, ["u", "v", "p"], terms), exact)


def cavity(viscosity: float = 0.01) -> Case:
    """The unit square under a lid that moves at 4x(1 − x), with p(0, 0) = 0. No exact solution is known."""
    box = Box(x=(0, 1), y=(0, 1))
    walls = Dirichlet(u=lambda x, y: 4 * x * (1 - x) * (y == 1), v=0)
    terms = [_navier_stokes(viscosity), walls, Dirichlet(p=0, on=box.face(x=0, y=0))]
    return Case(Problem(box, ["u", "v", "p"], terms), {})


def four_discs(radius: float = 0.1, offset: float = 0.3) -> Case:
    """Δu = 0 on [−0.5, 0.5]² less four discs at (±offset, ±offset), with 1 on the square and 0 on the circles.

    The truth is a series of harmonic functions, fitted to the boundary values.
    """

    def laplace(lap_u: Tensor) -> Tensor:
        return lap_u

    square = Box(x=(-0.5, 0.5), y=(-0.5, 0.5))
    domain: Domain = square
    for x, y in offset * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        domain = domain - Disk((x, y), radius)
    circles = domain.boundary.where(lambda x, y: np.maximum(abs(x), abs(y)) < 0.5 - 1e-9)
    terms: list[Term] = [Equation(laplace), Dirichlet(u=1, on=square.boundary), Dirichlet(u=0, on=circles)]
    return Case(Problem(domain, ["u"], terms), {"u": partial(_between_discs, radius, offset)})


def _harmonics(radius: float, offset: float, z: np.ndarray) -> np.ndarray:
    """Polynomials, and multipoles at the discs and their first mirror images, all with the square's symmetry."""
    columns = [(z[:, None] / 0.7) ** np.arange(0, 80, 4)]
    for centre in (offset + offset * 1j, 1 - offset + offset * 1j, (1 - offset) * (1 + 1j)):
        turned = [radius / (own * 1j**turn - centre)[:, None] for own in (z, z.conj()) for turn in range(4)]
        poles = sum(ratio ** np.arange(1, 16) for ratio in turned)
        columns += [sum(map(np.log, turned)), poles, 1j * poles]
    return np.hstack(columns).real


@cache
def _coefficients(radius: float, offset: float) -> np.ndarray:
    side, circle = 0.5 + 0.5j * np.linspace(0, 1, 300), np.exp(2j * pi * np.arange(300) / 300)
    points = np.concatenate([side, offset * (1 + 1j) + radius * circle])
    return np.linalg.lstsq(_harmonics(radius, offset, points), np.repeat([1.0, 0.0], 300))[0]


def _between_discs(radius: float, offset: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return _harmonics(radius, offset, x + 1j * y) @ _coefficients(radius, offset)
