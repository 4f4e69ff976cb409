"""What a grid cannot do is refused, with the reason."""

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.reference import (
    NotConverged,
    NotUnique,
    OutOfReach,
    chebyshev,
    converged,
    convergence,
    crank_nicolson,
    finite_differences,
    invert,
)

LINE, SQUARE, STRIP = pk.Box(x=(0, 1)), pk.Box(x=(0, 1), y=(0, 1)), pk.Box(x=(0, 1), t=(0, 1))
POISSON, HEAT = pk.Equation(lambda lap_u: lap_u + 1), pk.Equation(lambda u_t, u_xx: u_t - u_xx)
ZERO, START = pk.Dirichlet(u=0), pk.Initial(u=lambda x: np.sin(np.pi * x))
READINGS = pk.Observations({"x": [0.2, 0.5], "u": [0.1, 0.2]})

OUT_OF_REACH = {
    "unbounded": (pk.Box(x=(0, np.inf)), ["u"], [POISSON, ZERO]),
    "10 axes": (pk.Box(x=[(0, 1)] * 10), ["u"], [POISSON, ZERO]),
    "laws": (LINE, ["u", pk.Field("k", axes=["u"])], [pk.Equation(lambda k, u_xx: k * u_xx + 1), ZERO]),
    "invert": (LINE, ["u"], [pk.Equation(lambda a, u_xx: a * u_xx + 1), ZERO], {"a": pk.Unknown()}),
    "integral conditions": (LINE, ["u"], [pk.Integral(lambda u: u**2, 1)]),
    "no equation": (LINE, ["u"], [READINGS]),
    "Without the observations": (LINE, ["u"], [POISSON, READINGS]),
    "part of the domain": (LINE, ["u"], [pk.Equation(lambda u_xx: u_xx, on=pk.Box(x=(0, 0.5))), ZERO]),
    "one condition more": (SQUARE, ["u"], [POISSON, ZERO, pk.Neumann(u=1)]),
    "neither on a face": (SQUARE, ["u"], [POISSON, ZERO, pk.Dirichlet(u=1, on=SQUARE.face(x=0.5))]),
    "contradict": (SQUARE, ["u"], [POISSON, pk.Neumann(u=0), pk.Dirichlet(u=0, on=SQUARE.face(x=0, y=0))]),
}
NOT_UNIQUE = {
    "a bare end": (LINE, [pk.Equation(lambda u, u_xx: u_xx - u), pk.Dirichlet(u=1, on=LINE.face(x=0))]),
    "half a face": (SQUARE, [POISSON, pk.Dirichlet(u=0, on=SQUARE.boundary.where(lambda x, y: x + y < 1.5))]),
    "Neumann, line": (LINE, [pk.Equation(lambda x, u_xx: u_xx + x - 0.5), pk.Neumann(u=0)]),
    "Neumann, square": (SQUARE, [pk.Equation(lambda x, lap_u: lap_u + x - 0.5), pk.Neumann(u=0)]),
    "periodic": (LINE, [pk.Equation(lambda x, u_xx: u_xx + x - 0.5), pk.Periodic("x")]),
    "no initial state": (STRIP, [HEAT, ZERO]),
    "no initial rate": (STRIP, [pk.Equation(lambda u_tt, u_xx: u_tt - u_xx), START, ZERO]),
    "no boundary": (STRIP, [HEAT, START]),
    "no inflow": (
        STRIP,
        [pk.Equation(lambda u_t, u_x: u_t + u_x), START, pk.Dirichlet(u=0, on=STRIP.face(x=1))],
    ),
}


@pytest.mark.parametrize("reason", OUT_OF_REACH)
@pytest.mark.parametrize("solver", [finite_differences, converged])
def test_out_of_reach(solver, reason):
    with pytest.raises(OutOfReach, match=reason) as refusal:
        solver(pk.Problem(*OUT_OF_REACH[reason]))
    assert not isinstance(refusal.value, NotUnique)


@pytest.mark.parametrize("name", NOT_UNIQUE)
def test_not_unique(name):
    box, terms = NOT_UNIQUE[name]
    for solver in (crank_nicolson if box is STRIP else finite_differences, chebyshev, converged):
        with pytest.raises(NotUnique):
            solver(pk.Problem(box, terms=terms))


def test_resonance_is_not_unique():
    with pytest.raises(NotUnique, match="resonance"):
        converged(pk.Problem(LINE, terms=[pk.Equation(lambda u, u_xx: u_xx + np.pi**2 * u), ZERO]))


@pytest.mark.parametrize("solver", [finite_differences, chebyshev])
def test_pressure_patterns_that_the_grid_cannot_see(solver):
    def stokes(y, u_x, v_y, p_x, p_y, lap_u, lap_v):
        return p_x - lap_u - y, p_y - lap_v, u_x + v_y

    terms = [pk.Equation(stokes), pk.Dirichlet(u=0, v=0), pk.Dirichlet(p=0, on=SQUARE.face(x=0, y=0))]
    with pytest.raises(OutOfReach, match="zigzags"):
        solver(pk.Problem(SQUARE, ["u", "v", "p"], terms), 10)


def test_newton_reports_a_problem_with_no_solution():
    problem = pk.Problem(LINE, terms=[pk.Equation(lambda u, u_xx: u_xx + 10 * torch.exp(u)), ZERO])
    with pytest.raises(NotConverged, match="no solution"):
        finite_differences(problem, 40)


def test_each_solver_names_the_right_one():
    steady, unsteady = pk.Problem(SQUARE, terms=[POISSON, ZERO]), pk.Problem(STRIP, terms=[HEAT, START, ZERO])
    final = pk.Problem(STRIP, terms=[HEAT, pk.Dirichlet(u=0, on=STRIP.face(t=1)), ZERO])
    for call, advice in [
        (lambda: crank_nicolson(steady), "finite_differences"),
        (lambda: finite_differences(unsteady), "crank_nicolson"),
        (lambda: crank_nicolson(final), "chebyshev"),
        (lambda: invert(steady), "Observations"),
        (lambda: finite_differences(steady, 10**6), "memory"),
        (lambda: chebyshev(steady, 2000), "memory"),
        (lambda: crank_nicolson(unsteady, 1000, 10**10), "memory"),
    ]:
        with pytest.raises(OutOfReach, match=advice):
            call()


@pytest.mark.parametrize("n", [0, -3, 2.5, "many", {"z": 5}, [4, 4], True])
def test_bad_sizes(n):
    with pytest.raises(ValueError, match="n="):
        chebyshev(pk.Problem(SQUARE, terms=[POISSON, ZERO]), n)


def test_a_study_needs_three_growing_grids():
    problem = pk.Problem(LINE, terms=[POISSON, ZERO])
    for sizes in (10, [10, 20], [40, 20, 10]):
        with pytest.raises(ValueError, match="three or more|coarse to fine"):
            convergence(problem, finite_differences, sizes)
