"""Outside its domain a solution wraps round or gives NaN, and never an ordinary wrong number."""

import math

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.model.coverage import ExtrapolationWarning
from pinnkit.nn import HPKM, KAN, MLP

pytestmark = [
    pytest.mark.filterwarnings("error::pinnkit.model.coverage.ExtrapolationWarning"),
    pytest.mark.usefixtures("small_networks"),
]
PLATE = pk.Box(x=(0, 2), y=(0, 1)) - pk.Disk((1, 0.5), 0.3)


def solve(problem, model=None, stages=None):
    return pk.solve(problem, model, stages or pk.Adam(1), progress=False)


def poisson(domain, model=None):
    return solve(pk.Problem(domain, "u", [pk.Equation(lambda lap_u, u: lap_u - u), pk.Dirichlet(u=1)]), model)


@pytest.mark.parametrize("exact", [False, True])
def test_a_periodic_axis_wraps_round(exact, tmp_path):
    terms = [pk.Equation(lambda u, u_xx, x: u_xx - u + 2 * torch.sin(x)), pk.Periodic("x", exact=exact)]
    problem = pk.Problem(pk.Box(x=(1, 1 + 2 * math.pi)), "u", terms)
    solution, x = solve(problem, stages=pk.GaussNewton(20)), np.array([0.99, 7.3, -40, 1000])
    solution.save(tmp_path / "ring.pk")
    for own in (solution, pk.load(tmp_path / "ring.pk")):
        assert own.predict(x=x)["u"] == pytest.approx(np.sin(x), abs=1e-4)
        assert own.evaluate(lambda u_x, x: u_x + x, x=x) == pytest.approx(np.cos(x) + x, abs=1e-4)


def test_only_the_periodic_fields_wrap():
    terms = [pk.Equation(lambda u, u_xx, v_x: (u_xx - u, v_x - u)), pk.Periodic("x", fields=["u"])]
    solution = solve(pk.Problem(pk.Box(x=(0, 1)), ["u", "v"], terms))
    with pytest.warns(ExtrapolationWarning, match="values of v are"):
        found = solution.predict(x=[0.25, 1.25])
    assert found["u"][0] == pytest.approx(found["u"][1]) and np.isnan(found["v"]).tolist() == [False, True]
    assert np.isfinite(solution.evaluate("u_x", x=1.25))


@pytest.mark.parametrize(
    ("domain", "inside", "outside"),
    [
        (pk.Box(x=(0, 1)), [1 + 1e-9], [1.001]),
        (pk.Box(x=(0, math.inf)), [math.inf], [-5]),
        (PLATE, [1, np.float32(0.8)], [1, 0.5]),
        (pk.Disk() * pk.Box(t=(0, 1)), [0.6, 0.8, 1], [0.8, 0.8, 1]),
        (pk.Disk() * pk.Box(t=(0, 1)), [0, 0, 0], [0, 0, 1.01]),
    ],
)
def test_a_point_outside_gives_nan_and_one_warning(domain, inside, outside):
    width = domain.axes.width
    solution = poisson(domain, HPKM(MLP([width, 3, 1]), KAN([width, 1]), 0.5))
    at = domain.axes.split(np.array([inside, [math.nan] * width, outside]))
    for ask in (
        lambda: solution.predict(**at)["u"],
        lambda: solution.evaluate("u", **at),
        lambda: solution.contributions(**at)["kan"]["u"],
    ):
        with pytest.warns(ExtrapolationWarning, match=r"1 of 3 points.*solution\.model") as caught:
            assert np.isnan(ask()).tolist() == [False, True, True]
        assert [warning.filename for warning in caught] == [__file__]
    assert np.isnan(solution.predict(**domain.axes.split(np.full((1, width), math.nan)))["u"])
    assert solution.model(torch.tensor([outside])).isfinite().all()


def test_a_band_wraps_or_gives_nan():
    x = np.linspace(0, 1, 20)
    readings = {"x": x, "t": x[::-1], "u": np.sin(2 * np.pi * x)}
    terms = [pk.Equation(lambda u_t, u_x: u_t + u_x), pk.Periodic("x"), pk.Observations(readings, sigma=0.1)]
    solution = solve(pk.Problem(pk.Box(x=(0, 1), t=(0, 1)), "u", terms), MLP([2, 4, 1]), pk.GaussNewton(3))
    with pytest.warns(ExtrapolationWarning) as caught:
        ends = np.array(solution.band("u", x=[0.25, 3.25, 0.25], t=[0.5, 0.5, 2]))
    assert len(caught) == 1 and ends[:, 0] == pytest.approx(ends[:, 1]) and np.isnan(ends[:, 2]).all()


def test_a_field_has_values_along_the_axes_that_it_ignores():
    terms = [pk.Equation(lambda lap_u, k: lap_u - k), pk.Equation(lambda k, y: k - y), pk.Dirichlet(u=0)]
    solution = solve(pk.Problem(PLATE, ["u", pk.Field("k", axes="y")], terms))
    assert solution.evaluate("k", x=[0.1, 1, 9], y=0.5) == pytest.approx(solution.predict(x=0, y=[0.5] * 3)["k"])
    y, k = pk.plot.field(solution, "k", y=(-1, 2)).lines[0].get_data()
    assert (np.isnan(k) == ((y < 0) | (y > 1))).all()
