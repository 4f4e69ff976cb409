"""Published figures, hard cases, and the solvers' own error estimates."""

import numpy as np
import pytest
import torch
from scipy.linalg import lapack

import pinnkit as pk
from pinnkit.reference import chebyshev, converged, convergence, crank_nicolson, finite_differences

PI = np.pi
LINE = pk.Box(x=(0, 1))
SINE = pk.Problem(
    LINE, terms=[pk.Equation(lambda x, u_xx: u_xx + (4 * PI) ** 2 * torch.sin(4 * PI * x)), pk.Dirichlet(u=0)]
)


def distance(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def error(result, exact):
    domain = result.problem.domain
    grid = np.meshgrid(*map(np.linspace, domain.low, domain.high, [173] * domain.axes.width), indexing="ij")
    return distance(result.predict(**dict(zip(domain.axes, grid, strict=True)))["u"], exact(*grid))


def sine_error(result):
    return distance(result.values["u"], np.sin(4 * PI * result.nodes["x"]))


def test_published_errors_at_the_nodes():
    errors = [f"{sine_error(finite_differences(SINE, n)):.1e}" for n in (16, 128, 1024, 8192)]
    assert errors == ["4.7e-02", "7.9e-04", "1.3e-05", "2.0e-07"]
    assert f"{sine_error(chebyshev(SINE, 16)):.1e}" == "1.7e-08"
    assert sine_error(chebyshev(SINE, 24)) < 1e-13


def test_poisson():
    equation = pk.Equation(lambda x, u_xx: u_xx + 4 * x**2 * torch.sin(x**2) - 2 * torch.cos(x**2))
    problem = pk.Problem(pk.Box(x=(-2 * PI**0.5, 2 * PI**0.5)), terms=[equation, pk.Dirichlet(u=0)])
    assert error(chebyshev(problem), lambda x: np.sin(x**2)) < 1e-10


def test_advection():
    exact = lambda x, t: 2 * np.sin(PI * (x - t))
    terms = [pk.Equation(lambda u_t, u_x: u_t + u_x), pk.Initial(u=exact), pk.Dirichlet(u=exact)]
    assert error(chebyshev(pk.Problem(pk.Box(x=(0, 1), t=(0, 0.5)), terms=terms)), exact) < 1e-10


def test_helmholtz():
    exact = lambda x, y: np.sin(PI * x) * np.sin(4 * PI * y)
    equation = pk.Equation(lambda x, y, u, lap_u: lap_u + u - (1 - 17 * PI**2) * exact(x, y))
    problem = pk.Problem(pk.Box(x=(-1, 1), y=(-1, 1)), terms=[equation, pk.Dirichlet(u=0)])
    assert error(chebyshev(problem, {"x": 20, "y": 38}), exact) < 1e-10


def test_convection_diffusion():
    exact = lambda x, t: 0.1 / np.sqrt(0.05 * (t + 0.1)) * np.exp(-((x + 2 - 4 * t) ** 2) / (0.2 * (t + 0.1)))
    equation = pk.Equation(lambda u_t, u_x, u_xx: u_t + 4 * u_x - 0.05 * u_xx)
    problem = pk.Problem(pk.Box(x=(-4, 4), t=(0, 1)), terms=[equation, pk.Initial(u=exact), pk.Dirichlet(u=0)])
    result = converged(problem, tolerance=1e-4, seconds=60)
    assert error(result, exact) < result.error["u"] < 1e-4


def test_burgers_against_cole_hopf():
    nu = 0.01 / PI
    equation = pk.Equation(lambda u, u_t, u_x, u_xx: u_t + u * u_x - nu * u_xx)
    terms = [equation, pk.Initial(u=lambda x: -torch.sin(PI * x)), pk.Dirichlet(u=0)]
    result = crank_nicolson(pk.Problem(pk.Box(x=(-1, 1), t=(0, 1)), terms=terms), n=4999, steps=500)
    x, t = np.linspace(-1, 1, 256)[:, None], np.linspace(0, 1, 21)
    # u is the mean of the initial values under the heat kernel, weighted by the transformed initial state.
    spread = np.linspace(-12, 12, 601)
    origin = x[..., None] - np.sqrt(4 * nu * t)[:, None] * spread
    weights = np.exp(-(spread**2) - np.cos(PI * origin) / (2 * PI * nu))
    truth = -(np.sin(PI * origin) * weights).sum(axis=-1) / weights.sum(axis=-1)
    assert distance(result.predict(x=x, t=t)["u"], truth) < 1e-4


@pytest.mark.parametrize(("solver", "n", "bound"), [(finite_differences, 400, 1e-4), (chebyshev, 20, 1e-10)])
def test_units_do_not_matter(solver, n, bound):
    box = pk.Box(x=(0, 1e-3))
    terms = [
        pk.Equation(lambda u, u_x, u_xx: 1e6 * (u * u_xx + u_x**2)),
        pk.Dirichlet(u=300, on=box.face(x=0)),
        pk.Equation(lambda u, u_x: 1e-9 * (u * u_x - 3.05e6), on=box.face(x=1e-3)),
    ]
    result = solver(pk.Problem(box, terms=terms), n)
    assert result.predict(x=1e-3)["u"] == pytest.approx(310, abs=bound)


def test_a_threshold_is_not_taken_for_a_linear_term():
    equation = pk.Equation(lambda u, u_xx: u_xx - torch.where(u > 1e6, u, 0 * u))
    result = chebyshev(pk.Problem(LINE, terms=[equation, pk.Dirichlet(u=1e7)]), 16)
    assert result.predict(x=0.5)["u"] == pytest.approx(1e7 / np.cosh(0.5))


def test_a_vanishing_coefficient_needs_no_condition():
    box = pk.Box(r=(0, 1))
    terms = [pk.Equation(lambda r, u_r, u_rr: r * u_rr + u_r + 4 * r), pk.Dirichlet(u=0, on=box.face(r=1))]
    assert error(chebyshev(pk.Problem(box, terms=terms), 8), lambda r: 1 - r**2) < 1e-12


def test_start_picks_among_two_solutions():
    def bratu(guess):
        terms = [pk.Equation(lambda u, u_xx: u_xx + torch.exp(u)), pk.Dirichlet(u=0)]
        return pk.Problem(LINE, [pk.Field("u", guess=guess)], terms)

    hump = chebyshev(pk.Problem(LINE, terms=[pk.Equation(lambda u_xx: u_xx + 32), pk.Dirichlet(u=0)]), 8)
    assert chebyshev(bratu(None)).predict(x=0.5)["u"] == pytest.approx(0.1405392144)
    assert chebyshev(bratu(None), start=hump).predict(x=0.5)["u"] == pytest.approx(4.0914672462)


def test_nonlinear_initial_value_system():
    def orbit(t, u, v, u_tt, v_tt):
        return u_tt + 600 * u * v + 250 * t, v_tt - 300 * (u**2 - v**2) - 250 * t

    terms = [pk.Equation(orbit), pk.Initial(u=0, v=0, u_t=9.259, v_t=9.259)]
    end = chebyshev(pk.Problem(pk.Box(t=(0, 1)), ["u", "v"], terms), 400).predict(t=1)
    assert (end["u"], end["v"]) == pytest.approx((0.816962, -2.138239), abs=1e-6)


def quench(**options):
    terms = [pk.Equation(lambda u_t, u_xx: u_t - u_xx), pk.Initial(u=1), pk.Dirichlet(u=0)]
    return crank_nicolson(pk.Problem(pk.Box(x=(0, 1), t=(0, 0.1)), terms=terms), **options)


def test_a_jump_at_the_start_does_not_ring():
    result, odd = quench(n=399, steps=40), np.arange(1, 20, 2)[:, None]
    series = 4 / (PI * odd) * np.sin(odd * PI * result.nodes["x"]) * np.exp(-0.1 * (odd * PI) ** 2)
    assert np.abs(result.values["u"][:, -1] - series.sum(axis=0)).max() < 1e-3


def test_a_constant_operator_is_factored_once(monkeypatch):
    calls, factor = [], lapack.dgttrf
    monkeypatch.setattr(lapack, "dgttrf", lambda *bands: calls.append(1) or factor(*bands))
    terms = [pk.Equation(lambda t, u_t, u_xx: u_t - u_xx - t), pk.Initial(u=0), pk.Dirichlet(u=0)]
    crank_nicolson(pk.Problem(pk.Box(x=(0, 1), t=(0, 1)), terms=terms), n=99, steps=50)
    assert len(calls) == 1


def test_a_study_finds_the_order_and_its_own_error():
    study = convergence(SINE, finite_differences)
    assert study.order["u"] == pytest.approx(2, abs=0.05)
    assert study.error["u"] == pytest.approx(sine_error(study.results[-1]), rel=0.05)
    assert "order 2.0" in str(study)
    assert convergence(SINE, "chebyshev", n=[8, 12, 18]).order["u"] > 8


def test_a_steep_front_in_a_nonlinear_problem():
    exact = lambda x: np.tanh((x - 0.3) / 1e-3)
    equation = pk.Equation(lambda x, u, u_xx: 1e-6 * u_xx - 2 * u + 4 * exact(x) - 2 * exact(x) ** 3)
    sharp = converged(pk.Problem(LINE, terms=[equation, pk.Dirichlet(u=exact)]), tolerance=1e-7, seconds=60)
    assert error(sharp, exact) < sharp.error["u"] < 1e-7


def test_converged_admits_when_time_ran_out():
    assert converged(SINE, seconds=1e-9).error["u"] == np.inf


def test_predict_broadcasts_and_guards_the_domain():
    result = quench(n=9, steps=4)
    assert result.predict(x=np.linspace(0, 1, 7)[:, None], t=[0, 0.1])["u"].shape == (7, 2)
    assert result.predict(x=0.5, t=0)["u"].shape == ()
    assert result.predict(x=[], t=0)["u"].shape == (0,)
    for outside in (1.01, np.nan):
        with pytest.raises(ValueError, match="outside the domain"):
            result.predict(x=outside, t=0)


def test_no_global_state_is_read_or_changed():
    equation = pk.Equation(lambda u, u_xx: u_xx - torch.ones(len(u)) * u**2)
    problem = pk.Problem(LINE, terms=[equation, pk.Dirichlet(u=1)])
    before, expected = torch.get_rng_state(), chebyshev(problem, 12).values["u"]
    with torch.device("meta"), torch.inference_mode():
        assert np.array_equal(chebyshev(problem, 12).values["u"], expected)
    assert torch.equal(before, torch.get_rng_state())
