"""The scan of the known data: what it finds, and the points that are graded towards that."""

from functools import partial
from math import inf, pi

import numpy as np
import pytest
import sympy
import torch
from scipy.interpolate import PchipInterpolator, RegularGridInterpolator

import pinnkit as pk

pytestmark = pytest.mark.usefixtures("small_networks")

LINE, SQUARE, ROD = pk.Box(x=(0, 1)), pk.Box(x=(0, 1), y=(0, 1)), pk.Box(x=(0, 1), t=(0, 5))
HEAT, LAPLACE = pk.Equation(lambda u_t, u_xx: u_t - u_xx), pk.Equation(lambda lap_u: lap_u)

# Of the distance from the centre in widths, and the module that they are written with.
SHAPES = {
    "Gaussian": lambda z, xp: xp.exp(-(z**2)),
    "sech²": lambda z, xp: 1 / xp.cosh(z.clip(0, 300)) ** 2,
    "Lorentzian": lambda z, xp: 1 / (1 + z**2),
    "pulse": lambda z, xp: 1.0 * (z < 1),
    "hat": lambda z, xp: (1 - z).clip(0, None),
}


def problem_of(domain, *terms):
    return pk.Problem(domain, ["u"], terms)


def places(problem, kind, column=0):
    return sorted(feature.centres[0, column] for feature in problem.features if feature.kind == kind)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("powers", [(-7, -2.5), (-2.5, -1.8)])
def test_a_narrow_source_is_found_at_any_place_width_and_scale(powers, seed):
    rng = np.random.default_rng(seed)
    shape, xp, axes = list(SHAPES.values())[seed % 5], (np, torch)[seed % 2], 1 + seed % 3
    length, height, width = 10 ** rng.uniform([-6, -6, powers[0]], [6, 6, powers[1]])
    start, centre = length * rng.uniform(-3, 3), rng.uniform(0.05, 0.95, axes)

    def equation(lap_u, x):
        unit = (x - start) / length
        distance = sum((unit[:, i] - centre[i]) ** 2 for i in range(axes)) ** 0.5
        return lap_u + height * (xp.sin(3 * unit[:, 0]) + shape(distance / width, xp))

    problem = problem_of(pk.Box(x=[(start, start + length)] * axes), pk.Equation(equation), pk.Dirichlet(u=0))
    peak = next(feature for feature in problem.features if feature.kind == "peak")
    assert np.abs((peak.centres[0] - start) / length - centre).max() < width
    assert (peak.widths / length / width > 0.2).all() and (peak.widths / length / width < 8).all()


@pytest.mark.parametrize(
    "pulse",
    [
        lambda t: np.where((t > 2) & (t < 2 + 1e-7), 200, 0),
        lambda t: torch.where((t - 2 - 5e-8).abs() < 5e-8, 200.0, 0.0),
        lambda t: np.heaviside(t - 2, 0) - np.heaviside(t - 2 - 1e-7, 0),
        sympy.Piecewise((1, (sympy.Symbol("t") > 2) & (sympy.Symbol("t") < 2 + 1e-7)), (0, True)),
    ],
)
def test_a_comparison_shows_its_jump_however_short_the_pulse(pulse):
    problem = problem_of(ROD, HEAT, pk.Initial(u=0), pk.Neumann(u=pulse))
    assert np.unique(np.round(places(problem, "jump", 1), 10)) == pytest.approx([2, 2 + 1e-7], abs=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_a_function_that_cannot_be_watched_is_seen_down_to_a_ten_thousandth(seed):
    at = np.random.default_rng(seed).uniform(0.1, 0.9)
    table = PchipInterpolator([0, at, at + 5e-5, at + 1e-4, 1], [0, 0, 1, 0, 0])
    for function in (lambda x: table(x), lambda x: np.array([float(at < v < at + 1e-4) for v in x.tolist()])):
        problem = problem_of(ROD, HEAT, pk.Initial(u=function), pk.Dirichlet(u=0))
        assert places(problem, "peak") == pytest.approx([at + 5e-5], abs=5e-5)


def test_the_numbers_in_a_function_that_cannot_be_watched_show_its_jumps():
    start, length = 1.234, 3e-7
    for function in (
        lambda t: np.vectorize(lambda s: 200.0 if start < s < start + length else 0.0)(t),
        lambda t: (np.abs(np.asarray(t) - 1.23400015) < 1.5e-7).astype(float),
    ):
        problem = problem_of(ROD, HEAT, pk.Initial(u=0), pk.Neumann(u=function, on=ROD.face(x=0)))
        assert places(problem, "jump", 1) == pytest.approx([start, start + length], abs=1e-10)
        assert places(problem, "peak", 1) == pytest.approx([start], abs=length)
    spot = pk.Dirichlet(
        u=lambda x, y: np.exp(-(np.hypot(np.asarray(x) - 0.3, np.asarray(y) - 0.8) ** 2) / 1e-10), on=SQUARE
    )
    assert places(problem_of(SQUARE, spot), "peak", 1) == pytest.approx([0.8])


@pytest.mark.parametrize("rows", [100_000, 604_800])
def test_one_spike_in_a_long_table_is_found(rows):
    times, at = np.linspace(0, 10, rows + 1), int(0.337 * rows)
    values = 1.0 * (np.arange(rows + 1) == at)
    table, tensor = PchipInterpolator(times, values), torch.tensor(values)
    for source in (
        lambda t: torch.as_tensor(table(t)),
        lambda t: tensor[(t * rows / 10).long()],
        lambda t: 1.0 * (torch.floor(t * rows / 10) == at),
    ):
        equation = pk.Equation(partial(lambda source, u_t, t: u_t - source(t), source))
        problem = problem_of(pk.Box(t=(0, 10)), equation, pk.Initial(u=0))
        assert places(problem, "peak") == pytest.approx([times[at]], abs=10 / rows)


@pytest.mark.parametrize("seed", range(24))
def test_points_are_graded_into_a_small_patch_of_any_shape(seed):
    rng, axes = np.random.default_rng(seed), 2 + seed % 2
    centre, radius = rng.integers(-25, 25, axes) / 50, rng.choice([2e-3, 3e-3, 6e-3, 4e-4])

    def is_inside(x):
        offsets = (x - torch.tensor(centre)) / radius
        squares = (offsets**2).sum(dim=1)
        return (squares < 1) & (squares > (0, 0.25, 0)[seed % 3]) & (offsets[:, 0] > (-2, -2, 0)[seed % 3])

    domain = pk.Box(x=[(-1, 1)] * axes)
    problem = problem_of(domain, pk.Equation(lambda lap_u, x: lap_u + 1e3 * is_inside(x)), pk.Dirichlet(u=0))
    points, weights = problem.graded_sample(4096, rng, problem.equations[0].place)
    share = (pi / 4, pi / 6)[axes - 2] * radius**axes * (1, 1 - 0.5**axes, 0.5)[seed % 3]
    assert np.mean(weights * is_inside(torch.tensor(points.coordinates)).numpy()) == pytest.approx(share, rel=0.6)


@pytest.mark.parametrize(("axes", "radius", "seed"), [(5, 1e-2, 0), (6, 1e-5, 0)])
def test_a_small_ball_is_found_in_many_dimensions(axes, radius, seed):
    centre = torch.tensor(np.random.default_rng(seed).uniform(0.2, 0.8, axes))
    heater = pk.Equation(lambda lap_u, x: lap_u + 1 + 1e3 * (((x - centre) ** 2).sum(dim=1) < radius**2))
    problem = problem_of(pk.Box(x=[(0, 1)] * axes), heater, pk.Dirichlet(u=0))
    assert places(problem, "peak") == pytest.approx([float(centre[0])], abs=radius)


def test_a_feature_far_beyond_a_stated_zone_is_named():
    terms = [pk.Equation(lambda u_t, t: u_t - 1e3 * (abs(t - 5e4) < 1e-3)), pk.Initial(u=0)]
    problem = pk.Problem(pk.Box(t=(0, inf)), ["u"], terms, zone=pk.Box(t=(0, 2)))
    solution = pk.solve(problem, pk.nn.MLP([1, 1]), pk.GaussNewton(5), progress=False)
    assert not solution.converged and "t = 50000" in solution.status


def test_two_narrow_factors_are_followed_to_where_they_meet():
    heater = pk.Equation(lambda lap_u, x, y: lap_u + 1.0 * ((x > 0.3) & (x < 0.30001) & (abs(y - 0.6) < 1e-5)))
    (peak,) = (f for f in problem_of(SQUARE, heater, pk.Dirichlet(u=0)).features if f.kind == "peak")
    assert peak.centres[0] == pytest.approx([0.300005, 0.6], abs=1e-5)


def test_a_narrow_coefficient_a_kink_and_a_table_are_found():
    well = pk.Equation(lambda u, u_xx, x: u_xx - u * torch.exp(-(((x - 0.2) / 1e-6) ** 2)))
    assert places(problem_of(LINE, well, pk.Dirichlet(u=0)), "peak") == pytest.approx([0.2], abs=1e-6)
    knots = [0.4, 0.400001, 0.400002]
    table = pk.Initial(u=lambda x: np.interp(x, [0, *knots, 1], [0, 0, 1, 0, 0]))
    assert places(problem_of(ROD, HEAT, table, pk.Dirichlet(u=0)), "kink") == pytest.approx(knots, abs=1e-9)


def test_every_pulse_of_a_train_is_listed_or_else_the_list_says_so():
    def train(end):
        return problem_of(pk.Box(t=(0, end)), pk.Equation(lambda u_t, t: u_t - (t % 1 > 0.999) * 1.0), pk.Initial(u=0))

    assert places(train(200), "peak") == pytest.approx(np.arange(200) + 0.9995, abs=1e-3)
    assert not any(feature.has_unlisted for feature in train(200).features)
    solution = pk.solve(train(2000), pk.nn.MLP([1, 3, 1]), pk.Adam(0), progress=False)
    assert "more like it than can be followed" in solution.status and not solution.check(1e9, classical_seconds=0)


def test_corners_and_small_parts_are_named():
    cooled = problem_of(ROD, HEAT, pk.Initial(u=lambda x: 80 * x), pk.Dirichlet(u=0))
    assert list(map(str, cooled.features)) == ["'initial' and 'dirichlet' disagree by 80 at x = 1, t = 0"]
    plate = pk.Box(x=(-1, 1), y=(-1, 1)) - pk.Box(x=(0, 1), y=(-1, 0)) - pk.Disk((-0.5, 0.5), 1e-3)
    assert set(map(str, problem_of(plate, LAPLACE, pk.Dirichlet(u=lambda x, y: x * y)).features)) >= {
        "the domain has a small shape at x = -0.5, y = 0.5",
        "the domain has a re-entrant corner at x = 0, y = 0",
    }
    patch = pk.Neumann(u=1, on=pk.Box(x=(0.5, 0.5002), y=(0, 1)).face(y=0))
    assert "small patch at x = 0.5001" in str(problem_of(SQUARE, LAPLACE, patch).features)


@pytest.mark.parametrize("name", ["poisson", "helmholtz", "burgers", "wave", "kovasznay", "cavity", "four_discs"])
def test_smooth_data_have_no_features(name):
    assert getattr(pk.problems, name)().problem.features == ()


def test_the_rounding_of_terms_that_cancel_is_no_feature():
    def heat(u_t, u_xx, x, t):
        bell = torch.exp(-10 * x**2 / (t + 0.1)) / (t + 0.1) ** 3
        return u_t - u_xx / 10 + (0.3 * bell * (x + t) - 0.1 * bell * x * 3 - 0.3 * t * bell)

    assert problem_of(ROD, pk.Equation(heat)).features == ()


def test_a_table_is_not_called_off_its_place():
    table = RegularGridInterpolator([[-1, 1]], [0.0, 1.0])  # it raises outside its range
    source = pk.Equation(lambda u, u_xx: u_xx + 0 * u)
    start = pk.Dirichlet(u=lambda x, y: table(np.hypot(x, y)) + (x > 0.5), on=pk.Disk())
    assert places(problem_of(pk.Disk(), source, start), "jump") == pytest.approx([0.5])


def test_each_solve_scans_anew():
    at = 0.2
    problem = problem_of(LINE, pk.Equation(lambda u_xx, x: u_xx + 1.0 * (x > at)), pk.Dirichlet(u=0))
    assert places(problem, "jump") == pytest.approx([0.2])
    at = 0.7
    assert "x = 0.7" in pk.solve(problem, pk.nn.MLP([1, 3, 1]), pk.Adam(0), progress=False).status


@pytest.mark.parametrize(
    ("domain", "function", "mean"),
    [
        (LINE, lambda x: np.exp(-(((x - 0.37) / 1e-6) ** 2)), 1e-6 * pi**0.5),
        (pk.Ball(), lambda x, y, z: 1.0 * (x**2 + y**2 + z**2 < 1e-6), 1e-9),
        (ROD, lambda x, t: np.exp(-(((x - 0.1 - 0.15 * t) / 1e-5) ** 2)), 1e-5 * pi**0.5),
        (pk.Disk().boundary, lambda x, y: np.exp(-(x**2 + (y - 1) ** 2) / 1e-8), 1e-4 / 2 / pi**0.5),
    ],
)
def test_graded_points_give_a_narrow_feature_its_true_mass(domain, function, mean):
    problem = problem_of(domain.source or domain, pk.Dirichlet(u=function, on=domain))
    place = problem.constraints[0].place
    draws = [problem.graded_sample(2000, np.random.default_rng(seed), place) for seed in range(5)]
    means = [np.mean(weights * function(**problem.axes.split(points.coordinates))) for points, weights in draws]
    assert np.mean(means) == pytest.approx(mean, rel=0.15)


@pytest.mark.parametrize("length", [1e-5, 1, 1e5])
def test_an_unbounded_axis_takes_its_scale_from_the_coefficients(length):
    line, strip = pk.Box(x=(0, inf)), pk.Box(x=(0, inf), t=(0, 4))
    for problem in (
        problem_of(line, pk.Equation(lambda u, u_xx: length**2 * u_xx - (u - 293)), pk.Dirichlet(u=300)),
        problem_of(line, pk.Equation(lambda u, u_x: u_x + u**2), pk.Dirichlet(u=1 / length)),
        problem_of(strip, pk.Equation(lambda u_t, u_xx: u_t - length**2 / 4 * u_xx), pk.Initial(u=0)),
    ):
        assert 0.5 < problem.spread[0] / length < 4
