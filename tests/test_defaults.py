"""Default settings against exact solutions."""

from math import inf, pi

import numpy as np
import pandas as pd
import pytest
import torch

import pinnkit as pk
from pinnkit.problems import Case

LINE, SQUARE = pk.Box(x=(0, 1)), pk.Box(x=(0, 1), y=(0, 1))


def error_of(box, terms, exact, fields=("u",), window=None, tolerance=1e-6):
    case = Case(pk.Problem(box, fields, terms), {"u": exact}, window=window)
    solution = pk.solve(case.problem, tolerance=tolerance, progress=False)
    assert solution.converged
    return case.error(solution)


def test_it_stops_by_itself_near_rounding():
    case = pk.problems.sine_poisson()
    solution = pk.solve(case.problem, progress=False)
    assert solution.status.reason == "converged" and case.error(solution) < 1e-8


def test_a_fit_is_the_same_for_any_container():
    x, fresh = np.linspace(0, 1, 20), np.linspace(0, 1, 101)
    u = np.sin(2 * pi * x)

    def fit(column, tolerance):
        problem = pk.Problem(LINE, ["u"], [pk.Observations({"x": x, "u": column})])
        return pk.solve(problem, tolerance=tolerance, progress=False).predict(x=fresh)["u"]

    rough = fit(u, 1e-2)
    assert all((fit(column, 1e-2) == rough).all() for column in (u[:, None], list(u), pd.Series(u)))
    np.testing.assert_allclose(fit(u, 1e-7), np.sin(2 * pi * fresh), atol=1e-5)


def test_a_fast_oscillation_with_no_source():
    exact = lambda x: np.sin(20 * x)
    terms = [pk.Equation(lambda u, u_xx: u_xx + 400 * u), pk.Dirichlet(u=exact)]
    assert error_of(pk.Box(x=(0.5, 3.14)), terms, exact) < 1e-4


def test_periodic_covers_the_derivatives():
    terms = [pk.Equation(lambda lap_u: lap_u + 1), pk.Dirichlet(u=0), pk.Periodic("x")]
    assert error_of(SQUARE, terms, lambda y: y * (1 - y) / 2) < 1e-5


def test_neumann_and_robin_use_the_outward_normal():
    terms = [
        pk.Equation(lambda u, u_xx: u_xx - u),
        pk.Neumann(u=-1, on=LINE.face(x=0)),
        pk.Robin(u=(2, 3, 5 * np.e), on=LINE.face(x=1)),
    ]
    assert error_of(LINE, terms, lambda x: np.exp(x)) < 1e-5


def test_a_system_whose_fields_differ_by_nine_orders():
    terms = [pk.Equation(lambda u, v, u_t, v_t: (u_t - 1e-9 * v, v_t + 1e9 * u)), pk.Initial(u=0, v=1e4)]
    assert error_of(pk.Box(t=(0, 5)), terms, lambda t: 1e-5 * np.sin(t), ["u", "v"]) < 1e-5


def test_fourth_order():
    terms = [pk.Equation(lambda u_xxxx: 2e7 * u_xxxx - 48), pk.Dirichlet(u=0, u_x=0)]
    assert error_of(LINE, terms, lambda x: 1e-7 * x**2 * (1 - x) ** 2) < 1e-4


@pytest.mark.parametrize(("factor", "length", "offset"), [(1, 1, 0), (1e6, 1, 0), (1, 1e-3, 300)])
def test_units_do_not_matter(factor, length, offset):
    def equation(x, u_xx):
        return factor * (u_xx + 2 * (1 - 3 * (3 * x / length) ** 2) / (1 + (3 * x / length) ** 2) ** 3 * 9 / length**2)

    exact = lambda x: 1 / (1 + (3 * x / length) ** 2)
    terms = [pk.Equation(equation), pk.Dirichlet(u=lambda x: offset + exact(x))]
    problem, x = pk.Problem(pk.Box(x=(0, length)), ["u"], terms), np.linspace(0, length, 99)
    solution = pk.solve(problem, pk.nn.MLP([1, 10, 10, 1]), pk.GaussNewton(40), progress=False)
    np.testing.assert_allclose(solution.predict(x=x)["u"] - offset, exact(x), atol=2e-6)


def test_float32():
    case = pk.problems.sine_poisson()
    solution = pk.solve(case.problem, dtype=torch.float32, progress=False)
    assert solution.converged and case.error(solution) < 1e-4


def test_the_decaying_solution_is_found_with_no_condition_at_infinity():
    terms = [pk.Equation(lambda u, u_xx: u_xx - u), pk.Dirichlet(u=1)]
    assert error_of(pk.Box(x=(0, inf)), terms, lambda x: np.exp(-x), window=pk.Box(x=(0, 100))) < 1e-3


def test_a_value_at_infinity():
    box = pk.Box(x=(-inf, inf))
    terms = [pk.Equation(lambda u_x, x: u_x - 1 / (1 + x**2)), pk.Dirichlet(u=3, on=box.face(x=inf))]
    assert error_of(box, terms, lambda x: np.arctan(x) + 3 - pi / 2, window=pk.Box(x=(-30, 30))) < 1e-4


def test_a_kan_levels_off():
    problem = pk.Problem(pk.Box(x=(0, inf)), ["u"], [pk.Equation(lambda u_xx, x: u_xx + (-x).exp()), pk.Dirichlet(u=0)])
    solution = pk.solve(problem, pk.nn.KAN([1, 3, 1], degree=5), tolerance=1e-6, progress=False)
    np.testing.assert_allclose(solution.predict(x=[1, 10, 1e3, 1e9])["u"], [1 - 1 / np.e, 1, 1, 1], atol=2e-2)
