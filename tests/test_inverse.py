"""Unknown constants and fields, and their uncertainty."""

from math import inf, pi

import numpy as np
import pytest
import torch
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import curve_fit

import pinnkit as pk

TIMES = np.linspace(0, 2, 40)
NOISE = np.random.default_rng(3).standard_normal(len(TIMES))


def solve(box, fields, terms, unknowns=None, **options):
    return pk.solve(pk.Problem(box, fields, terms, unknowns), progress=False, **options)


def decay(t, rate, level, start):
    return level + (start - level) * np.exp(-rate * t)


def fit_decay(values, sigma=None):
    terms = [
        pk.Equation(lambda u, u_t, rate, level: u_t + rate * (u - level)),
        pk.Observations({"t": TIMES, "u": values}, sigma=sigma),
    ]
    return solve(pk.Box(t=(0, 2)), ["u"], terms, {"rate": pk.Unknown(100, bounds=(0, 1e3)), "level": pk.Unknown(0)})


@pytest.mark.parametrize("sigma", [None, 0.02 * (1 + TIMES**2)])
def test_values_deviations_and_correlations_match_scipy(sigma):
    values = decay(TIMES, 1.5, 20, 23) + (0.02 if sigma is None else sigma) * NOISE
    solution = fit_decay(values, sigma)
    best, covariance = curve_fit(decay, TIMES, values, (1, 20, 20), sigma, absolute_sigma=sigma is not None)
    stds = np.sqrt(np.diag(covariance))
    assert solution.converged
    for index, estimate in enumerate(solution.unknowns.values()):
        assert estimate.value == pytest.approx(best[index], abs=0.3 * stds[index])
        assert estimate.std == pytest.approx(stds[index], rel=0.2)
        assert np.ptp(estimate.interval()) == pytest.approx(4 * stds[index], rel=0.2)
    assert solution.correlations[0, 1] == pytest.approx(covariance[0, 1] / stds[0] / stds[1], abs=0.05)
    assert "40 readings" in solution.summary()


def test_a_misfit_far_past_the_stated_noise_is_reported():
    solution = fit_decay(decay(TIMES, 1.5, 20, 23) + 0.1 * np.sin(6 * TIMES), sigma=1e-3)
    assert not solution.converged and "times its stated noise" in solution.status
    assert "not noise" in solution.summary()


def test_a_constant_started_nine_orders_away():
    factor, t = np.exp(-111_000 / (8.314 * 371)), np.linspace(0, 2000, 20)
    readings = pk.Observations({"t": t, "P": 1 / (1e-3 + 7.8e8 * factor * t)})
    terms = [pk.Equation(lambda P, P_t, A: P_t + A * factor * P**2), pk.Initial(P=1000), readings]
    for unknown in (pk.Unknown(1.0, positive=True), pk.Unknown(1.0)):
        solution = solve(pk.Box(t=(0, 2000)), ["P"], terms, {"A": unknown})
        assert solution.unknowns["A"].value == pytest.approx(7.8e8, rel=1e-6)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_constants_that_the_data_cannot_determine(noise):
    def equations(u, v, u_t, v_t, a, b, c, d):
        return u_t + a * b * u - c, v_t + d * v - u

    terms = [
        pk.Equation(equations),
        pk.Initial(v=1),
        pk.Observations({"t": TIMES, "u": decay(TIMES, 1.5, 2, 0) + noise * NOISE}),
    ]
    solution = solve(
        pk.Box(t=(0, 2)),
        ["u", "v"],
        terms,
        {name: pk.Unknown(1) for name in "abcd"},
        tolerance=None if noise else 1e-6,
    )
    assert {name: estimate.determined for name, estimate in solution.unknowns.items()} == {
        "a": False,
        "b": False,
        "c": True,
        "d": False,
    }
    assert solution.unknowns["a"].std == inf and "not determined" in solution.summary()
    assert not solution.check().ok


def test_an_unknown_coefficient_field():
    x, u = np.linspace(-1, 1, 50), lambda x: np.sin(pi * x**2)

    def equation(x, u, u_xx, q):
        wave = torch.sin(pi * x**2)
        return -u_xx + q * u + 2 * pi * torch.cos(pi * x**2) - (4 * pi**2 * x**2 + torch.cos(x)) * wave

    terms = [pk.Equation(equation), pk.Dirichlet(u=0), pk.Observations({"x": x, "u": u(x)})]
    solution, inner = (
        solve(pk.Box(x=(-1, 1)), ["u", "q"], terms, tolerance=1e-5),
        np.array([-0.8, -0.4, 0.3, 0.7]),
    )
    np.testing.assert_allclose(solution.predict(x=inner)["q"], np.cos(inner), atol=1e-3)


def test_an_unknown_law_with_its_band():
    box, x = pk.Box(x=(0, 1)), np.linspace(0, 1, len(NOISE))
    u = 2 * np.sinh(np.arcsinh(2 * x) / 3)  # (1 + u²)u′ = 4/3
    terms = [pk.Equation(lambda k, u_x: k * u_x - 4 / 3), pk.Observations({"x": x, "u": u + 0.002 * NOISE})]
    solution = solve(box, ["u", pk.Field("k", axes=["u"], positive=True)], terms)
    np.testing.assert_allclose(solution.law("k", u=[0.3, 0.6]), [1.09, 1.36], rtol=0.02)
    low, high = solution.band("k", x=x)
    assert np.mean((low < 1 + u**2) & (1 + u**2 < high)) > 0.8 and np.median(high - low) < 0.1


def test_readings_of_a_derivative_and_of_an_expression():
    table = {"t": TIMES, "u_t": -3 * np.exp(-1.5 * TIMES), "cube": 8 * np.exp(-4.5 * TIMES)}
    terms = [
        pk.Equation(lambda u, u_t, a: u_t + a * u),
        pk.Observations(table, columns={"cube": lambda u: u**3}),
    ]
    solution = solve(pk.Box(t=(0, 2)), ["u"], terms, {"a": pk.Unknown(1)}, tolerance=1e-6)
    assert (solution.unknowns["a"].value, solution.predict(t=0)["u"]) == pytest.approx((1.5, 2), rel=1e-4)


@pytest.mark.parametrize("count", [40, 400])
def test_noise_is_smoothed_about_as_well_as_by_a_cross_validated_spline(count):
    x, fresh, errors = np.linspace(0, 1, count), np.linspace(0, 1, 333), []
    for noisy in np.sin(2 * pi * x) + 0.1 * np.random.default_rng(count).standard_normal((3, count)):
        solution = solve(pk.Box(x=(0, 1)), ["u"], [pk.Observations({"x": x, "u": noisy})])
        fits = solution.predict(x=fresh)["u"], make_smoothing_spline(x, noisy)(fresh)
        errors.append([np.linalg.norm(fit - np.sin(2 * pi * fresh)) for fit in fits])
    ours, spline = np.mean(errors, axis=0)
    assert ours < 1.7 * spline


def test_the_rod():
    case = pk.problems.rod()
    solution = pk.solve(case.problem, tolerance=3e-7, progress=False)
    found, truth = case.compare(solution, "u", {"x": np.linspace(0, 1, 50), "t": np.zeros(50)})
    assert solution.unknowns["a"].value == pytest.approx(0.1, rel=1e-6) and np.abs(found - truth).max() < 1e-5


@pytest.mark.parametrize("build", [pk.problems.plane, pk.problems.half_plane])
def test_the_unbounded_sources_match_their_exact_fields(build):
    case = build(observations=20)
    x, y = torch.rand(2, 9, dtype=torch.float64, requires_grad=True).unbind()
    u, k = case.exact["u"](x, y), case.exact["k"](x, y)
    grad = lambda f: torch.stack(torch.autograd.grad(f.sum(), (x, y), create_graph=True, materialize_grads=True), dim=1)
    lap_u = grad(grad(u)[:, 0])[:, 0] + grad(grad(u)[:, 1])[:, 1]
    assert case.problem.terms[0].function(x, y, k, grad(k), grad(u), lap_u).abs().max() < 1e-12


def test_a_recovery_study_has_a_row_per_run():
    def make_case(observations, noise, seed):
        x = np.linspace(0, 1, observations)
        table = {"x": x, "u": np.exp(x) + noise * np.random.default_rng(seed).standard_normal(observations)}
        return pk.problems.Case(
            pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Observations(table)]), {"u": lambda x: np.exp(x)}
        )

    networks = {"MLP": lambda width: pk.nn.MLP([1, width, 1]), "KAN": lambda width: pk.nn.KAN([1, width, 1])}
    options = {"networks": networks, "widths": [3], "noise": [1e-3, 1e-1], "observations": [60]}
    table = pk.studies.recovery(make_case, pk.problems.Case.error, **options)
    assert [row["network"] for row in table] == ["MLP", "MLP", "KAN", "KAN"]
    assert all(row["error"] < row["noise"] / 2 for row in table)
    assert len(pk.plot.error_against(table, "noise").lines) == 2


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_constant_near_zero_is_found_alike_in_any_unit(unit):
    values = decay(TIMES, 1.5, 0, 3) + 0.02 * NOISE
    best, covariance = curve_fit(lambda t, level, start: decay(t, 1.5, level, start), TIMES, values)
    terms = [pk.Equation(lambda u, u_t, c: u_t + 1.5 * (u - c)), pk.Observations({"t": TIMES, "u": unit * values})]
    estimate, std = solve(pk.Box(t=(0, 2)), ["u"], terms, {"c": pk.Unknown(0)}).unknowns["c"], covariance[0, 0] ** 0.5
    assert (estimate.value / unit, estimate.std / unit) == pytest.approx((best[0], std), abs=0.3 * std)


def test_readings_of_weight_zero_determine_nothing():
    watched = pk.Observations({"t": TIMES, "u": np.exp(-3 * TIMES)}, sigma=1e-3, weight=0)
    terms = [pk.Equation(lambda u, u_t, a: u_t + a * u), pk.Initial(u=1), watched]
    solution = solve(pk.Box(t=(0, 2)), ["u"], terms, {"a": pk.Unknown(1)}, tolerance=1e-5)
    assert not solution.unknowns["a"].determined and not solution.check().ok
