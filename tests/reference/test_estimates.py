"""The claimed error against the true one, on problems made to mislead it."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import erf, erfc

import pinnkit as pk
from pinnkit.reference import NotConverged, converged, convergence, crank_nicolson, finite_differences, refinement
from pinnkit.reference.errors import NEVER
from pinnkit.reference.levels import level_size

PI = np.pi
LINE, SPAN, SQUARE = pk.Box(x=(0, 1)), pk.Box(t=(0, 1)), pk.Box(x=(0, 1), y=(0, 1))
Equation, Dirichlet, Initial = pk.Equation, pk.Dirichlet, pk.Initial


@pytest.fixture(autouse=True)
def counted_clock(monkeypatch):
    """Each reading takes a millisecond, so that the same grids are chosen on every machine."""
    ticks = itertools.count()
    monkeypatch.setattr(refinement, "time", SimpleNamespace(perf_counter=lambda: 1e-3 * next(ticks)))


def between(x, low, high):
    return ((x > low) & (x < high)).double()


def true_error(result, exact):
    domain = result.problem.domain
    points = np.random.default_rng(0).uniform(domain.low, domain.high, (5000, len(domain.low))).T
    truth = exact(*points)
    return (
        np.sqrt(np.mean((result.predict(**dict(zip(domain.axes, points, strict=True)))["u"] - truth) ** 2))
        / truth.std()
    )


def assert_right(domain, terms, exact, tolerance=1e-6, fields=("u",)):
    result = converged(pk.Problem(domain, list(fields), terms), tolerance, seconds=100)
    assert result.error["u"] <= tolerance
    assert true_error(result, exact) < 3 * result.error["u"]
    return result


def third_grid(problem, method):
    """One method's result, whichever would win the race."""
    ladder = next(x for x in refinement._ladders(refinement.Statement.forward(problem)) if x.method == method)
    for _ in range(3):
        ladder.climb(NEVER)
    return ladder.best


def narrow_source():
    def bend(x):
        s = (x - 0.37) / 0.003
        return 2.5 * 0.003 * (s * erf(s) + np.exp(-(s**2)) / PI**0.5)

    def equation(x, u_xx):
        return u_xx + PI**2 * torch.sin(PI * x) + 5 * torch.exp(-(((x - 0.37) / 0.003) ** 2)) / (0.003 * PI**0.5)

    exact = lambda x: np.sin(PI * x) - bend(x) + bend(0) * (1 - x) + bend(1) * x
    return LINE, [Equation(equation), Dirichlet(u=0)], exact


@pytest.mark.parametrize("width", [1, 2, 3])
def test_standard_grids_always_grow(width):
    assert (np.diff([level_size("chebyshev", width, level)[0] for level in range(8)]) > 0).all()


def test_no_grid_on_three_axes_is_compared_with_itself():
    exact = lambda x, y, z: np.sin(12 * x + 1) * np.exp(y + z)
    terms = [Equation(lambda x, y, z, lap_u: lap_u + 142 * exact(x, y, z)), Dirichlet(u=exact)]
    problem = pk.Problem(pk.Box(x=(-1, 1), y=(0, 1), z=(0, 1)), terms=terms)
    result = convergence(problem, "chebyshev", levels=3).results[-1]
    assert result.error["u"] > true_error(result, exact) > 0.1
    result = converged(problem, tolerance=0.5)
    assert 0.5 > result.error["u"] > true_error(result, exact) / 3


def test_a_study_that_leaves_the_step_alone_claims_nothing():
    terms = [Equation(lambda u_t, u_xx: u_t - u_xx), Initial(u=lambda x: torch.sin(PI * x)), Dirichlet(u=0)]
    study = convergence(pk.Problem(LINE * SPAN, terms=terms), crank_nicolson, n=[15, 31, 63], steps=[8, 8, 8])
    assert study.error["u"] == np.inf
    assert study.order["u"] == pytest.approx(2, abs=0.3)


def test_a_study_that_misses_a_source_claims_nothing():
    domain, terms, _ = narrow_source()
    assert convergence(pk.Problem(domain, terms=terms), finite_differences, n=[7, 15, 31]).error["u"] == np.inf


def test_a_narrow_source_is_resolved():
    assert_right(*narrow_source())


def test_a_dose_of_a_minute_in_a_week():
    terms = [Equation(lambda t, u, u_t: u_t + 0.02 * u - 600 * between(t, 50, 50 + 1 / 60)), Initial(u=5)]
    decay = lambda t: np.exp(-0.02 * t.clip(0))
    assert_right(pk.Box(t=(0, 168)), terms, lambda t: 5 * decay(t) + 3e4 * (decay(t - 50 - 1 / 60) - decay(t - 50)))


def test_a_minute_of_fire_on_a_wall():
    wall = pk.Box(x=(0, 0.1), t=(0, 36_000))
    terms = [
        Equation(lambda T_t, T_xx: 2e6 * T_t - 1.4 * T_xx),
        Initial(T=20),
        pk.Neumann(T=0, on=wall.face(x=0)),
        Equation(lambda t, T, T_x: 1.4 * T_x + 25 * (T - 20 - 780 * between(t, 7200, 7260)), on=wall.face(x=0.1)),
    ]
    result = converged(pk.Problem(wall, ["T"], terms), tolerance=1e-3, seconds=100)
    assert result.predict(x=0.099, t=7290)["T"] == pytest.approx(63.9195, abs=0.02)


@pytest.mark.parametrize("form", ["function", "place"])
def test_a_flash_of_flux_leaves_all_its_heat(form):
    rod = pk.Box(x=(0, 1), t=(0, 5))
    end, terms = (
        rod.face(x=0),
        [Equation(lambda u_t, u_xx: u_t - u_xx), Initial(u=0), pk.Neumann(u=0, on=rod.face(x=1))],
    )
    if form == "function":
        terms += [pk.Neumann(u=lambda t: 200.0 * (t < 0.005), on=end)]
    else:
        terms += [
            pk.Neumann(u=flux, on=end.where(during))
            for flux, during in ((200, lambda t: t < 0.005), (0, lambda t: t >= 0.005))
        ]
    result = converged(pk.Problem(rod, terms=terms), tolerance=1e-2, seconds=100)
    assert result.predict(x=[0, 1], t=5)["u"] == pytest.approx(1, abs=1e-3)


def test_a_march_restarts_where_a_boundary_value_jumps():
    terms = [
        Equation(lambda u_t, u_xx: u_t - 0.01 * u_xx),
        Initial(u=0),
        Dirichlet(u=lambda x, t: (1 - x) * (t > 0.37)),
    ]
    march = third_grid(pk.Problem(LINE * SPAN, terms=terms), "crank_nicolson")
    x = np.linspace(0, 0.3, 31)
    assert np.abs(march.predict(x=x, t=0.3699)["u"]).max() == 0
    assert march.predict(x=x, t=0.4)["u"] == pytest.approx(erfc(x / np.sqrt(0.04 * 0.03)), abs=2e-3)


TRAINS = {
    "pulses": (lambda s: 1e3 * between(s, 0.4, 0.401), lambda s: (1e3 * (s - 0.4)).clip(0, 1)),
    "peaks": (lambda s: 1e3 / PI**0.5 * torch.exp(-1e6 * (s - 0.4) ** 2), lambda s: (1 + erf(1e3 * (s - 0.4))) / 2),
}


@pytest.mark.parametrize("name", TRAINS)
def test_every_dose_of_a_long_train_counts(name):
    rate, rise = TRAINS[name]
    terms = [Equation(lambda t, u_t: u_t - rate(t % 1)), Initial(u=0)]
    assert_right(pk.Box(t=(0, 80)), terms, lambda t: np.floor(t) + rise(t % 1))


def ramp(x, start=0.3):
    return (x - start).clip(0)


BREAKS = {
    "fourth order": (
        LINE,
        [
            Equation(lambda x, u_xxxx: u_xxxx - 24.0 * (x > 0.3)),
            Dirichlet(u=lambda x: ramp(x) ** 4),
            Equation(lambda x, u_x: u_x - 4 * ramp(x) ** 3, on=LINE.boundary),
        ],
        lambda x: ramp(x) ** 4,
    ),
    "from the far end": (
        LINE,
        [Equation(lambda x, u_x: u_x - 1.0 * (x > 0.3)), Dirichlet(u=0.7, on=LINE.face(x=1))],
        ramp,
    ),
    "two materials": (
        LINE,
        [Equation(lambda x, q, u_x, q_x: (q + (1 + 9 * (x > 0.3)) * u_x, q_x)), Dirichlet(u=lambda x: x)],
        lambda x: np.interp(x, [0, 0.3, 1], [0, 0.3 / 0.37, 1]),
        1e-6,
        ["u", "q"],
    ),
    "periodic": (
        LINE,
        [Equation(lambda x, u, u_xx: u_xx - u + between(x, 0.3, 0.7)), pk.Periodic("x")],
        lambda x: np.where(
            abs(x - 0.5) < 0.2,
            1 - np.sinh(0.3) * np.cosh(x - 0.5) / np.sinh(0.5),
            np.sinh(0.2) * np.cosh(abs(x - 0.5) - 0.5) / np.sinh(0.5),
        ),
    ),
    "a wave": (
        pk.Box(x=(0, PI), t=(0, 10)),
        [Equation(lambda x, t, u_xx, u_tt: u_tt - u_xx - (t > 3) * torch.sin(x)), Initial(u=0, u_t=0), Dirichlet(u=0)],
        lambda x, t: np.sin(x) * (1 - np.cos(ramp(t, 3))),
    ),
    "two initial states": (
        LINE * SPAN,
        [
            Equation(lambda u_t, u_xx: u_t - 1e-3 * u_xx),
            Initial(u=1, on=pk.Box(x=(0, 0.47))),
            Initial(u=0, on=pk.Box(x=(0.47, 1))),
            pk.Neumann(u=0),
        ],
        lambda x, t: erfc((x - 0.47) / np.sqrt(4e-3 * t)) / 2,
        1e-3,
    ),
}


@pytest.mark.parametrize("name", BREAKS)
def test_jumps_in_the_data_cost_no_accuracy(name):
    assert_right(*BREAKS[name])


@pytest.mark.parametrize("method", ["chebyshev", "crank_nicolson"])
def test_a_narrow_hot_spot_spreads(method):
    terms = [
        Equation(lambda u_t, u_xx: u_t - 0.005 * u_xx),
        Initial(u=lambda x: between(x, 0.5, 0.502)),
        Dirichlet(u=0),
    ]
    exact = lambda x, t: (erfc((x - 0.502) / np.sqrt(0.02 * t)) - erfc((x - 0.5) / np.sqrt(0.02 * t))) / 2
    assert true_error(third_grid(pk.Problem(LINE * SPAN, terms=terms), method), exact) < 1e-2


def test_a_sheet_that_no_grid_can_resolve_is_refused_by_place():
    equation = Equation(lambda x, y, lap_u: lap_u + 1e4 * between(0.6 * x + 0.8 * y, 0.63, 0.6301))
    with pytest.raises(NotConverged, match=r"resolve the data.*x = .*y = "):
        converged(pk.Problem(SQUARE, terms=[equation, Dirichlet(u=0)]), seconds=1)


def test_a_singular_corner_is_not_underestimated():
    exact = lambda x, y: np.arctan2(y, x)
    assert_right(SQUARE, [Equation(lambda lap_u: lap_u), Dirichlet(u=exact)], exact, 3e-3)


def test_convergence_of_half_order_is_not_underestimated():
    terms = [Equation(lambda x, u_x, u_xx: x * u_xx + u_x / 2), Dirichlet(u=lambda x: x)]
    assert_right(LINE, terms, np.sqrt, 1e-2)


@pytest.mark.parametrize("level", [0.13, 0.37, 0.52, 0.71])
def test_a_switch_on_the_field_is_neither_linear_nor_smooth(level):
    terms = [Equation(lambda u, u_tt: u_tt - 2.0 * (u > level)), Initial(u=0, u_t=1)]
    assert_right(SPAN, terms, lambda t: t + ramp(t, level) ** 2, 3e-2)


def test_a_wave_that_vanishes_on_nested_grids():
    exact = lambda x: np.sin(PI * x) + np.sin(256 * PI * x)
    equation = Equation(lambda x, u_xx: u_xx + PI**2 * (torch.sin(PI * x) + 256**2 * torch.sin(256 * PI * x)))
    result = third_grid(pk.Problem(LINE, terms=[equation, Dirichlet(u=0)]), "finite_differences")
    assert result.error["u"] > true_error(result, exact) > 0.1


def test_the_error_does_not_depend_on_the_zero():
    def error(zero):
        problem = pk.Problem(LINE, terms=[Equation(lambda u_x, u_xx: 0.02 * u_xx - u_x + 2), Dirichlet(u=zero)])
        result = convergence(problem, finite_differences).results[-1]
        exact = lambda x: zero + 2 * x - 2 * np.exp(50 * (x - 1))
        assert result.error["u"] == pytest.approx(true_error(result, exact), rel=0.2)
        return result.error["u"]

    assert error(293) == pytest.approx(error(0), rel=1e-4)


@pytest.mark.parametrize("level", [0, 293.1])
def test_a_constant_field_converges(level):
    terms = [Equation(lambda u, u_t, u_xx: u_t - u_xx + u**2 - level**2), Initial(u=level), Dirichlet(u=level)]
    assert converged(pk.Problem(LINE * SPAN, terms=terms)).error["u"] < 1e-12


def test_a_constant_beside_varying_fields_converges():
    terms = [Equation(lambda u, v, w, u_t, v_t: (u_t + v, v_t - u, w - u**2 - v**2)), Initial(u=1, v=0)]
    assert max(converged(pk.Problem(pk.Box(t=(0, 6)), ["u", "v", "w"], terms)).error.values()) < 1e-6


def test_a_tiny_field_is_not_taken_for_zero():
    equation = Equation(lambda x, u_xx, v_xx: (u_xx + 1e-12 * 200**2 * torch.sin(200 * x), v_xx))
    exact = lambda x: 1e-12 * np.sin(200 * x)
    assert_right(LINE, [equation, Dirichlet(u=exact, v=lambda x: 300 + x)], exact, fields=["u", "v"])
