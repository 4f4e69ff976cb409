"""Domains, places and samplers."""

from math import inf

import numpy as np
import pytest
from scipy import stats

import pinnkit as pk
from pinnkit.sampling import Adaptive, Exponential, LatinHypercube, Normal, Sobol, Uniform


def points_of(box, count=1000, **options):
    problem = pk.Problem(box, ["u"], [pk.Equation(lambda u: u, points=count, **options)])
    return pk.Objective(problem, pk.nn.MLP([box.axes.width, 1])).batches[0].points


@pytest.mark.parametrize(
    ("sampler", "bounds", "law"),
    [
        (Uniform(), (2, 5), stats.uniform(2, 3)),
        (Sobol(), (2, 5), stats.uniform(2, 3)),
        (LatinHypercube(), (2, 5), stats.uniform(2, 3)),
        (Adaptive(), (2, 5), stats.uniform(2, 3)),
        (Normal(1, 2), (-inf, inf), stats.norm(1, 2)),
        (Normal(0, 2), (0, inf), stats.halfnorm(0, 2)),
        (Exponential(3), (1, inf), stats.expon(1, 3)),
        (Exponential(2), (0, 1), stats.truncexpon(0.5, 0, 2)),
        (Exponential(3), (-inf, 1), stats.weibull_max(1, 1, 3)),
    ],
)
def test_each_sampler_follows_its_law(sampler, bounds, law):
    x = points_of(pk.Box(x=bounds), sampler=sampler).coordinates[:, 0]
    assert len(x) == 1000
    assert stats.kstest(x, law.cdf).pvalue > 0.01


def test_a_latin_hypercube_has_one_point_per_stratum():
    points = points_of(pk.Box(x=(0, 1), y=(0, 1)), 50, sampler=LatinHypercube()).coordinates
    assert (np.sort(np.floor(50 * points), axis=0) == np.arange(50)[:, None]).all()


def test_samplers_by_axis_are_independent():
    box = pk.Box(x=(-inf, inf), y=(0, inf))
    x, y = points_of(box, sampler={"x": Normal(0, 2.5), "y": Exponential(1.25)}).coordinates.T
    assert (x.std(), y.mean()) == pytest.approx((2.5, 1.25), rel=0.02)
    assert abs(stats.spearmanr(x, y).statistic) < 0.03


def test_boundary_points_have_outward_normals_and_skip_time_and_infinity():
    box = pk.Box(x=(0, 2), y=(1, inf), t=(0, 1))
    points = points_of(box, 300, on=box.boundary)
    x, y, t = points.coordinates.T
    np.testing.assert_array_equal(points.normals, np.column_stack([1.0 * (x == 2) - (x == 0), -1.0 * (y == 1), 0 * t]))
    assert np.abs(points.normals).sum(axis=1).min() == 1


def test_a_selection_is_filled_evenly():
    box = pk.Box(x=(0, 1), y=(0, 1))
    x, y = points_of(box, 200, on=box.boundary.where(lambda x, y: (x == 1) & (y > 0.9))).coordinates.T
    assert len(x) == 200 and (x == 1).all()
    assert stats.kstest(y, stats.uniform(0.9, 0.1).cdf).pvalue > 0.05


def test_a_subdomain_keeps_the_axes_that_it_does_not_name():
    points = points_of(pk.Box(x=(0, 1), t=(0, 9)), on=pk.Box(x=(0.5, 7))).coordinates
    np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], [[0.5, 0], [1, 9]], atol=0.02)


def test_adaptive_points_move_to_the_residual():
    terms = [pk.Equation(lambda u, x: 1e-6 * u - 1.0 * (x > 0.9), points=400)]
    objective = pk.Objective(pk.Problem(pk.Box(x=(0, 1)), ["u"], terms), pk.nn.MLP([1, 1]), scaling=False)
    objective.resample()
    x = objective.batches[0].points.coordinates[:, 0]
    assert len(x) == 400 and (x > 0.9).mean() == pytest.approx(0.25 + 0.075, abs=0.02)


@pytest.mark.parametrize(("sampler", "sets"), [(Sobol(), 1), (Sobol(redraw=2), 3)])
def test_points_are_fixed_or_redrawn(sampler, sets):
    seen = set()

    def equation(u, x):
        if len(x) == 37:
            seen.add(float(x[0]))
        return u - x

    problem = pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Equation(equation, points=37, sampler=sampler)])
    pk.solve(problem, pk.nn.MLP([1, 3, 1]), pk.Adam(6), progress=False)
    assert len(seen) == sets


def test_an_infinite_axis_is_centred_on_the_zone_then_the_readings_then_the_source():
    line, source = pk.Box(x=(-inf, inf)), pk.Equation(lambda u, x: u - (-((x - 500) ** 2) / 1e3).exp())
    readings = pk.Observations({"x": [-31, -29], "u": [0, 0]})
    assert pk.Problem(line, ["u"], [source]).centre[0] == pytest.approx(500, abs=5)
    assert pk.Problem(line, ["u"], [source, readings]).centre[0] == -30
    assert pk.Problem(line, ["u"], [source, readings], zone=pk.Box(x=(6, 8))).centre[0] == 7


@pytest.mark.parametrize("bounds", [(1, 0), (1, 1), (0, np.nan), 3, (0, 1, 2), "01", []])
def test_bad_bounds_name_the_axis(bounds):
    with pytest.raises(ValueError, match="xis x"):
        pk.Box(x=bounds)
