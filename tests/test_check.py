"""check() against errors that are known."""

from dataclasses import replace
from math import inf, pi

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.problems import Case

LINE, SQUARE = pk.Box(x=(0, 1)), pk.Box(x=(0, 1), y=(0, 1))


def trained(problem, steps):
    model = pk.nn.MLP([problem.axes.width, 8, 8, len(problem.fields)])
    return pk.solve(problem, model, pk.GaussNewton(steps), progress=False)


def case_of(box, terms, exact, window=None):
    return Case(pk.Problem(box, ["u"], terms), {"u": exact}, window=window)


def paraboloid(dimension):
    exact = lambda x: np.exp(x[:, 0]) * np.sin(x[:, 1]) + x[:, 2] * x[:, 3]
    return case_of(pk.Box(x=[(0, 1)] * dimension), [pk.Equation(lambda lap_u: lap_u), pk.Dirichlet(u=exact)], exact)


CASES = {
    "steady": pk.problems.sine_poisson(),
    "nonlinear": case_of(
        pk.Box(t=(0, 4)), [pk.Equation(lambda u, u_t: u_t + u**2), pk.Initial(u=2)], lambda t: 2 / (1 + 2 * t)
    ),
    "unbounded": case_of(
        pk.Box(x=(0, inf)),
        [pk.Equation(lambda u, u_xx: u_xx - u), pk.Dirichlet(u=1)],
        lambda x: np.exp(-x),
        pk.Box(x=(0, 5)),
    ),
    "five dimensions": paraboloid(5),
}


@pytest.mark.parametrize("name", CASES)
def test_the_estimate_is_close_to_the_true_error_with_no_grid(name):
    solution = trained(CASES[name].problem, 8)
    true, report = CASES[name].error(solution), solution.check(classical_seconds=0)
    assert 1 / 3 < report.error["u"] / true < 3
    assert report.unique and replace(report, tolerance=30 * true).ok and not replace(report, tolerance=true / 3).ok


def test_a_classical_solution_is_used_where_there_is_one():
    case = pk.problems.sine_poisson(waves=1)
    solution = trained(case.problem, 10)
    report = solution.check(seeds=1)
    assert "chebyshev" in report.method and report.error["u"] == pytest.approx(case.error(solution), rel=0.05)
    assert 0 < report.spread["u"] < 1e-2 and "spread over seeds" in repr(report)
    assert "No classical comparison" in repr(trained(CASES["unbounded"].problem, 3).check())


@pytest.mark.parametrize("classical_seconds", [0, 3])
def test_a_collapse_to_zero_is_not_ok(classical_seconds):
    problem = pk.Problem(pk.Box(t=(0, 300)), ["u"], [pk.Equation(lambda u, u_tt: u_tt / 2 + u), pk.Initial(u=1, u_t=0)])
    solution = trained(problem, 30)
    assert not solution.converged and not solution.check(0.1, classical_seconds=classical_seconds).ok


@pytest.mark.parametrize(
    ("box", "terms"),
    [
        (LINE, [pk.Equation(lambda u_xx: u_xx + 1), pk.Dirichlet(u=0, on=LINE.face(x=0))]),
        (LINE, [pk.Equation(lambda u_xx, x: u_xx - torch.cos(pi * x)), pk.Neumann(u=0)]),
        (LINE, [pk.Equation(lambda u, u_xx: u_xx + pi**2 * u), pk.Dirichlet(u=0)]),
        (
            SQUARE,
            [pk.Equation(lambda lap_u: lap_u), pk.Dirichlet(u=1, on=SQUARE.boundary.where(lambda x, y: x + y < 1.8))],
        ),
    ],
)
def test_a_solution_that_is_not_unique_is_not_ok(box, terms):
    report = trained(pk.Problem(box, ["u"], terms), 15).check(classical_seconds=0)
    assert not report.unique and not report.ok and "not unique" in repr(report)


def test_a_polar_axis_needs_no_condition():
    terms = [pk.Equation(lambda x, u_x, u_xx: u_xx + u_x / x + 4), pk.Dirichlet(u=0, on=LINE.face(x=1))]
    assert trained(pk.Problem(LINE, ["u"], terms), 15).check().ok


def test_the_error_of_a_noisy_fit_is_estimated():
    case = pk.problems.rod(noise=0.01)
    solution = pk.solve(case.problem, progress=False)
    report = solution.check(0.05)
    assert report.ok and 1 / 5 < report.error["u"] / case.error(solution) < 5


def test_names_stay_text_in_html():
    terms = [pk.Equation(lambda u, x: u - x, name="<script>&")]
    page = trained(pk.Problem(LINE, ["u"], terms), 3).check(classical_seconds=0)._repr_html_()
    assert "&lt;script&gt;&amp;" in page and "<script>" not in page


@pytest.mark.parametrize("knows_truth", [True, False])
def test_the_comparison_covers_each_method_that_applies(knows_truth):
    case = pk.problems.sine_poisson()
    table = pk.studies.compare(case.problem, case.exact if knows_truth else None, seconds=1, tolerances=[1e-2])
    errors = {
        method: [row["error"] for row in table if row["method"] == method]
        for method in {row["method"] for row in table}
    }
    assert set(errors) == {"PINN", "chebyshev", "finite_differences"}
    assert errors["chebyshev"][-1] < 1e-11 and errors["finite_differences"][1] < errors["finite_differences"][0] / 3
    assert len(pk.plot.work_precision(table).lines) == 3


def test_a_stray_reading_does_not_stand_in_for_a_condition():
    box = pk.Box(x=(0, 1), t=(0, 1))
    terms = [pk.Equation(lambda u_t, u_xx: u_t - u_xx), pk.Initial(u=lambda x: x), pk.Dirichlet(u=0, on=box.face(x=0))]
    problem = pk.Problem(box, ["u"], [*terms, pk.Observations({"x": [0], "t": [0], "u": [0]})])
    assert not trained(problem, 5).check().unique


def test_a_wrong_model_is_caught_by_few_readings():
    t = np.linspace(0, 2, 14)
    terms = [pk.Equation(lambda u, u_t, a: u_t + a * u), pk.Observations({"t": t, "u": 1 / (1 + 1.5 * t)}, sigma=0.02)]
    solution = pk.solve(pk.Problem(pk.Box(t=(0, 2)), ["u"], terms, {"a": pk.Unknown(1)}), progress=False)
    assert not solution.check(0.03).ok and "more than chance allows" in solution.summary()


def test_the_comparison_fits_an_inverse_problem_classically():
    case = pk.problems.rod()
    network, classical = pk.studies.compare(case.problem, case.exact, tolerances=[1e-3])
    assert classical["method"] == "classical fit" and classical["error"] < network["error"] < 1e-2
