"""Exact conditions, integrals, several materials and parameter axes."""

import numpy as np
import pytest
import torch

import pinnkit as pk

pytestmark = pytest.mark.usefixtures("small_networks")

X = np.linspace(0, 1, 41)
LINE, SQUARE = pk.Box(x=(0, 1)), pk.Box(x=(0, 1), y=(0, 1))


def solve(problem, model=None, stages=None, tolerance=1e-6):
    return pk.solve(problem, model, stages, tolerance=tolerance, progress=False)


def untrained(problem):
    return solve(problem, stages=pk.Adam(0))


def test_exact_dirichlet_values_hold_before_training():
    def values(x, y):
        return torch.exp(x) * torch.sin(2 * y) + 3

    solution = untrained(pk.Problem(SQUARE, ["u"], [pk.Equation("lap_u"), pk.Dirichlet(u=values, exact=True)]))
    for x, y in ((X, 0 * X), (X, 1 + 0 * X), (0 * X, X), (1 + 0 * X, X)):
        assert solution.predict(x=x, y=y)["u"] == pytest.approx(np.exp(x) * np.sin(2 * y) + 3, abs=1e-13)


def test_an_exact_initial_rate_and_period_hold_before_training():
    start = pk.Initial(u=lambda x: np.sin(2 * np.pi * x), u_t=lambda x: np.cos(2 * np.pi * x), exact=True)
    terms = [pk.Equation(lambda u_tt, u_xx: u_tt - u_xx), start, pk.Periodic("x", exact=True)]
    solution = untrained(pk.Problem(pk.Box(x=(0, 1), t=(0, 1)), ["u"], terms))
    assert solution.evaluate("u", x=X, t=0) == pytest.approx(np.sin(2 * np.pi * X), abs=1e-13)
    assert solution.evaluate("u_t", x=X, t=0) == pytest.approx(np.cos(2 * np.pi * X), abs=1e-12)
    for name in ("u", "u_x", "u_xxx"):
        assert solution.evaluate(name, x=0, t=X) == pytest.approx(solution.evaluate(name, x=1, t=X), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("transform", [lambda u, x, y: x * (1 - x) * u + y**2, lambda u, x: torch.tanh(u * x) ** 2])
def test_a_transforms_derivatives_match_nested_autograd(transform):
    solution = untrained(pk.Problem(SQUARE, [pk.Field("u", transform=transform)], [pk.Equation("lap_u")]))
    points = torch.rand(9, 2, dtype=torch.float64, requires_grad=True)
    (first,) = torch.autograd.grad(solution.model(points).sum(), points, create_graph=True)
    second = [torch.autograd.grad(first[:, i].sum(), points, retain_graph=True)[0].numpy() for i in range(2)]
    x, y = points.detach().numpy().T
    assert solution.evaluate("u_xy", x=x, y=y) == pytest.approx(second[0][:, 1], abs=1e-11)
    assert solution.evaluate("lap_u", x=x, y=y) == pytest.approx(second[0][:, 0] + second[1][:, 1], abs=1e-11)


def test_exact_conditions_train_and_check():
    terms = [pk.Equation(lambda u_xx, u: u_xx - u), pk.Dirichlet(u=lambda x: np.exp(x), exact=True)]
    solution = solve(pk.Problem(LINE, ["u"], terms))
    assert solution.predict(x=X)["u"] == pytest.approx(np.exp(X), rel=1e-6)
    assert solution.check(1e-5, classical_seconds=0).ok


def test_exact_values_that_disagree_at_a_corner_are_refused():
    sides = [pk.Dirichlet(u=1, on=SQUARE.face(x=0), exact=True), pk.Dirichlet(u=0, on=SQUARE.face(y=0), exact=True)]
    with pytest.raises(ValueError, match="disagree"):
        pk.Problem(SQUARE, ["u"], [pk.Equation("lap_u"), *sides])


@pytest.mark.parametrize(("start", "mode"), [(7, 1), (45, 2)])
def test_a_normalisation_gives_the_eigenvalue_nearest_the_start(start, mode):
    terms = [pk.Equation(lambda u, u_xx, E: u_xx + E * u), pk.Dirichlet(u=0), pk.Integral(lambda u: u**2, 1)]
    solution = solve(pk.Problem(LINE, ["u"], terms, {"E": pk.Unknown(start)}))
    assert solution.unknowns["E"].value == pytest.approx((mode * np.pi) ** 2, rel=1e-5)
    assert abs(solution.predict(x=X)["u"]) == pytest.approx(abs(2**0.5 * np.sin(mode * np.pi * X)), abs=1e-4)


def test_a_mean_fixes_the_constant_of_a_neumann_problem():
    terms = [pk.Equation(lambda u_xx, x: u_xx + np.pi**2 * torch.cos(np.pi * x)), pk.Neumann(u=0), pk.Mean("u", 3)]
    solution = solve(pk.Problem(LINE, ["u"], terms))
    assert solution.predict(x=X)["u"] == pytest.approx(3 + np.cos(np.pi * X), abs=1e-5)
    assert solution.check().ok


def test_heat_crosses_two_materials():
    terms = [
        pk.Equation("lap_T1", on=pk.Box(y=(0, 0.5))),
        pk.Equation("lap_T2", on=pk.Box(y=(0.5, 1))),
        pk.Interface("T1", "T2", flux=(1.38, 400)),
        pk.Dirichlet(T1=293.15, on=SQUARE.face(y=0)),
        pk.Neumann(T2=200 / 400, on=SQUARE.face(y=1)),
        pk.Neumann(T1=0, T2=0, on=SQUARE.boundary.where(lambda x: (x == 0) | (x == 1))),
    ]
    solution = solve(pk.Problem(SQUARE, ["T1", "T2"], terms), tolerance=3e-5)
    found = solution.predict(x=0.3, y=[0.5, 1])
    assert found["T2"] == pytest.approx([365.614, 365.864], abs=0.01)
    assert found["T1"][0] == pytest.approx(365.614, abs=0.01) and np.isnan(found["T1"][1])
    assert solution.check(1e-4).ok


def test_one_training_covers_a_range_of_a_coefficient():
    domain = pk.Box(t=(0, 1)) * pk.Parameters(k=(0.3, 3))
    solution = solve(pk.Problem(domain, ["u"], [pk.Equation(lambda u, u_t, k: u_t + k * u), pk.Initial(u=1)]))
    k = np.linspace(0.3, 3, 7)[:, None]
    assert solution.predict(t=X, k=k)["u"] == pytest.approx(np.exp(-k * X), abs=2e-5)


def test_a_potential_outside_a_ball_falls_off_as_one_over_r(tmp_path):
    space, ball = pk.Box(**dict.fromkeys("xyz", (-np.inf, np.inf))), pk.Ball(radius=2)
    terms = [pk.Equation("lap_u"), pk.Dirichlet(u=1, on=ball.boundary), pk.Dirichlet(u=0, on=space.face(x=np.inf))]
    solve(pk.Problem(space - ball, ["u"], terms), tolerance=4e-3).save(tmp_path / "ball.pk")
    r = np.array([2, 3, 10, 100, 1e4])
    assert pk.load(tmp_path / "ball.pk").predict(x=-0.6 * r, y=0.8 * r, z=0)["u"] == pytest.approx(2 / r, abs=1e-3)


def test_an_exterior_derivative_matches_nested_autograd():
    plane = pk.Box(x=(-np.inf, np.inf), y=(-np.inf, np.inf))
    solution = untrained(pk.Problem(plane - pk.Disk(), ["u"], [pk.Equation("lap_u"), pk.Dirichlet(u=1)]))
    x, y = torch.tensor([[1.5, -3, 20], [0.3, 2, -7]], dtype=torch.float64).unbind()
    derivative = solution.model(torch.stack([x.requires_grad_(), y.requires_grad_()], dim=1))
    for axis in (x, x, y, y):
        (derivative,) = torch.autograd.grad(derivative.sum(), axis, create_graph=True)
    assert solution.evaluate("u_xxyy", x=x, y=y) == pytest.approx(derivative.detach().numpy(), rel=1e-9)
