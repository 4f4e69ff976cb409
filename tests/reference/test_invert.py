"""Recovering constants, initial states and fields."""

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.reference import crank_nicolson, invert

PI = np.pi
ALONG = np.linspace(0, 1, 201)


def temperature(x, t):
    return np.exp(-0.1 * PI**2 * t) * np.sin(PI * x) + 0.5 * np.exp(-0.4 * PI**2 * t) * np.sin(2 * PI * x)


def rod(noise=0.0, sigma=None, start=None):
    x, t = (grid.ravel() for grid in np.meshgrid(np.linspace(0.1, 0.9, 5), np.linspace(0, 1, 21)))
    u = temperature(x, t) + noise * np.random.default_rng(0).normal(size=len(x))
    terms = [
        pk.Equation(lambda a, u_t, u_xx: u_t - a * u_xx),
        pk.Dirichlet(u=0),
        pk.Observations({"x": x, "t": t, "u": u}, sigma=sigma),
    ]
    unknowns = {"a": start or pk.Unknown(1.0, positive=True)}
    return pk.Problem(pk.Box(x=(0, 1), t=(0, 1)), terms=terms, unknowns=unknowns)


def start_error(fit):
    return np.abs(fit.predict(x=ALONG, t=0)["u"] - temperature(ALONG, 0)).max()


@pytest.mark.parametrize("start", [None, pk.Unknown(1e3), pk.Unknown(1e-6, bounds=(0, 5))])
def test_rod(start):
    fit = invert(rod(start=start))
    assert fit.unknowns["a"].value == pytest.approx(0.1, rel=1e-9)
    assert start_error(fit) < 1e-9
    assert [c.value for c in fit.coefficients["u(0)"]] == pytest.approx([1, 0.5, 0, 0, 0, 0], abs=1e-9)


def test_rod_gives_the_published_errors_on_the_published_grid():
    fit = invert(rod(start=pk.Unknown(0.2, positive=True)), crank_nicolson, 99, 200, basis="sines", modes=6)
    assert f"{fit.unknowns['a'].value / 0.1 - 1:.1e} {start_error(fit):.1e}" == "1.3e-04 4.6e-05"


def test_noise_goes_into_the_initial_state_and_not_the_constant():
    fits = [invert(rod(0.01), modes=modes) for modes in (2, 6, 9)]
    for fit in fits:
        a = fit.unknowns["a"]
        assert abs(a.value - 0.1) < 3 * a.std < 3e-3
        assert fit.misfit["observations[u]"] == pytest.approx(0.01, rel=0.2)
    assert start_error(fits[0]) < 0.01 < start_error(fits[2])


def test_standard_errors_match_weighted_regression():
    x, rng = np.linspace(0.1, 1, 12), np.random.default_rng(3)
    sigma = 0.01 * (1 + 9 * x)
    u = 2 * x + 1.5 * x**2 + sigma * rng.normal(size=12)
    box = pk.Box(x=(0, 1))
    terms = [
        pk.Equation(lambda b, u_xx: u_xx - 2 * b),
        pk.Dirichlet(u=0, u_x=lambda a: a, on=box.face(x=0)),
        pk.Observations({"x": x, "u": u}, sigma=sigma),
    ]
    fit = invert(pk.Problem(box, terms=terms, unknowns={"a": pk.Unknown(0.0), "b": pk.Unknown(positive=True)}))
    design = np.stack([x, x**2], axis=1) / sigma[:, None]
    covariance = np.linalg.inv(design.T @ design)
    assert [e.value for e in fit.unknowns.values()] == pytest.approx(covariance @ design.T @ (u / sigma), 1e-5)
    assert [e.std for e in fit.unknowns.values()] == pytest.approx(np.sqrt(covariance.diagonal()), 1e-4)


def decay(equation, unknowns, rate):
    t = np.linspace(100, 2000, 20)
    terms = [pk.Equation(equation), pk.Initial(P=1000), pk.Observations({"t": t, "P": 1 / (1e-3 + rate * t)})]
    return pk.Problem(pk.Box(t=(0, 2000)), ["P"], terms, unknowns)


def test_a_start_nine_decades_away():
    factor = np.exp(-111000 / (8.314 * 371))
    fit = invert(decay(lambda A, P, P_t: P_t + A * factor * P**2, {"A": pk.Unknown(1.0)}, 7.8e8 * factor))
    assert fit.unknowns["A"].value == pytest.approx(7.8e8, rel=1e-7)


def test_constants_that_only_act_together_have_no_standard_error():
    unknowns = {"a": pk.Unknown(1e-3, positive=True), "b": pk.Unknown(1e-3, positive=True)}
    fit = invert(decay(lambda a, b, P, P_t: P_t + a * b * P**2, unknowns, 2e-7))
    assert fit.unknowns["a"].value * fit.unknowns["b"].value == pytest.approx(2e-7)
    assert fit.unknowns["a"].std == fit.unknowns["b"].std == np.inf


def test_an_oscillator_with_a_free_initial_state():
    t = np.linspace(0, 4, 200)
    terms = [pk.Equation(lambda k, u, u_tt: u_tt + k * u), pk.Observations({"t": t, "u": np.cos(8 * t + 1)})]
    fit = invert(pk.Problem(pk.Box(t=(0, 4)), terms=terms, unknowns={"k": pk.Unknown(1.0, positive=True)}))
    assert fit.unknowns["k"].value == pytest.approx(64)
    assert fit.coefficients["u_t(0)"][0].value == pytest.approx(-8 * np.sin(1))


def test_an_unknown_field():
    def equation(x, u, q, u_xx):
        phase = PI * x**2
        return -u_xx + q * u + 2 * PI * torch.cos(phase) - (4 * PI * phase + torch.cos(x)) * torch.sin(phase)

    x = np.linspace(-1, 1, 50)
    terms = [pk.Equation(equation), pk.Dirichlet(u=0), pk.Observations({"x": x, "u": np.sin(PI * x**2)})]
    fit = invert(pk.Problem(pk.Box(x=(-1, 1)), ["q", "u"], terms))
    assert fit.predict(x=x)["q"] == pytest.approx(np.cos(x), abs=1e-4)


def test_a_positive_field_on_one_axis_from_readings_of_a_flux():
    exact = lambda x, y: np.exp(-y) + x
    x, y = np.random.default_rng(0).random((2, 30))
    terms = [
        pk.Equation(lambda k, k_y, u_y, lap_u: k * lap_u + k_y * u_y),
        pk.Dirichlet(u=exact),
        pk.Observations({"x": x, "y": y, "u": exact(x, y), "flux": 3}, columns={"flux": lambda k, u_y: -k * u_y}),
    ]
    fields = ["u", pk.Field("k", axes=["y"], positive=True)]
    fit = invert(pk.Problem(pk.Box(x=(0, 1), y=(0, 1)), fields, terms), n=10, modes={"k": 3})
    assert fit.predict(x=0.5, y=y)["k"] == pytest.approx(3 * np.exp(y), rel=1e-6)


@pytest.mark.parametrize("options", [{"basis": "wavelets"}, {"modes": 0}, {"modes": {"v": 3}}, {"solver": "fem"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}="):
        invert(rod(), **options)
