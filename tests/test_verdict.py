"""The one verdict: it passes no wrong answer, fails no right one, and gives advice that is true."""

import ast
from dataclasses import replace
from math import inf, pi

import numpy as np
import pytest
import torch
from scipy.special import erf, y0

import pinnkit as pk
from pinnkit import Dirichlet, Equation, Initial, Neumann
from pinnkit.checks import inquiry

LINE, SQUARE = pk.Box(x=(0, 1)), pk.Box(x=(0, 1), y=(0, 1))
HEAT, LAPLACE = Equation(lambda u_t, u_xx: u_t - u_xx), Equation(lambda lap_u: lap_u)


def problem_of(domain, *terms):
    return pk.Problem(domain, ["u"], terms)


def solve(problem, *arguments, **options):
    return pk.solve(problem, *arguments, progress=False, **options)


def briefly(problem, steps=20, **options):
    return solve(
        problem, pk.nn.MLP([problem.axes.width, 10, 10, len(problem.fields)]), pk.GaussNewton(steps), **options
    )


def constant(problem, value):
    """The judged solution that is `value` everywhere."""
    model = torch.nn.Linear(problem.axes.width, 1)
    torch.nn.init.zeros_(model.weight), torch.nn.init.constant_(model.bias, value)
    return solve(problem, model, pk.Adam(0), scaling=False)


def true_error(solution, exact):
    problem = solution.problem
    points = problem.axes.split(problem.sample(4096, np.random.default_rng(7)).coordinates)
    return np.sqrt(np.mean((solution.predict(**points)["u"] - exact(**points)) ** 2)) / exact(**points).std()


WALL, SLAB = pk.Box(x=(0, 0.1), t=(0, 36_000)), pk.Box(x=(0, 1), t=(0, 5))
FIRE = problem_of(
    WALL,
    Equation(lambda u_t, u_xx: 2e6 * u_t - 1.4 * u_xx),
    Initial(u=20),
    Neumann(u=0, on=WALL.face(x=0)),
    Equation(
        lambda u, u_x, t: 1.4 * u_x + 25 * (u - torch.where((t > 7200) & (t < 7260), 800, 20)), on=WALL.face(x=0.1)
    ),
)
FLASH = problem_of(
    SLAB, HEAT, Initial(u=0), Neumann(u=lambda t: 200 * (t < 0.005), on=SLAB.face(x=0)), Neumann(u=0, on=SLAB.face(x=1))
)
HEATER = problem_of(
    pk.Ball(), Equation(lambda lap_u, x, y, z: lap_u + 3 / 0.03**3 * (x**2 + y**2 + z**2 < 0.03**2)), Dirichlet(u=0)
)
DOSE = problem_of(
    pk.Box(t=(0, 168)), Equation(lambda u, u_t, t: u_t + 0.02 * u - 600 * ((t > 50) & (t < 50 + 1 / 60))), Initial(u=5)
)


@pytest.mark.parametrize(
    ("problem", "rest", "at", "right", "place"),
    [
        (FIRE, 20, {"x": 0.05, "t": 30_000}, None, "t = 7230"),
        (FLASH, 0, {"x": 0.5, "t": 4}, 1.0, "t = 0.0025"),
        (HEATER, 0, {"x": 0.5, "y": 0, "z": 0}, 1.0, "x = 0, y = 0, z = 0"),
    ],
)
def test_an_answer_that_misses_a_narrow_feature_is_refused_and_the_feature_named(problem, rest, at, right, place):
    missed = constant(problem, rest)
    assert not missed.converged and place in missed.status and missed.error["u"] > 0.5
    if right is not None:
        assert missed.evaluate_error("u", **at) > right / 3
    trained = solve(problem, "mlp", callbacks=lambda so_far: len(so_far.history) >= 10)
    assert not trained.converged and place in trained.status


def test_a_dose_of_a_minute_in_a_week_is_solved_in_windows_that_end_at_it():
    solution = solve(DOSE, "mlp", tolerance=1e-5)
    before, after = solution.predict(t=[50, 50 + 1 / 60])["u"]
    assert solution.converged and after - before == pytest.approx(10 - 0.02 / 60 * (5 + 5 / np.e), abs=1e-3)
    assert pytest.approx((50, 50 + 1 / 60)) in solution.windows


def test_a_right_answer_on_three_axes_is_not_failed_by_a_coarse_grid():
    exact = lambda x, y, z: np.sin(12 * x + 1) * np.exp(y + z)
    box = pk.Box(x=(-1, 1), y=(0, 1), z=(0, 1))
    equation = Equation(lambda lap_u, x, y, z: lap_u + 142 * torch.sin(12 * x + 1) * torch.exp(y + z))
    solution = solve(problem_of(box, equation, Dirichlet(u=exact)), tolerance=1e-4)
    assert solution.converged and solution.check(1e-4, classical_seconds=1).ok and true_error(solution, exact) < 1e-4


def test_a_narrow_source_is_solved_and_the_answer_without_it_is_refused():
    def source(x):
        return pi**2 * torch.sin(pi * x) + 5 * torch.exp(-(((x - 0.37) / 0.003) ** 2)) / (0.003 * pi**0.5)

    def exact(x):
        z = (x - 0.37) / 0.003
        return np.sin(pi * x) - 2.5 * 0.003 * (z * erf(z) + np.exp(-(z**2)) / pi**0.5) + 2.5 * (0.37 + 0.26 * x)

    problem = problem_of(LINE, Equation(lambda u_xx, x: u_xx + source(x)), Dirichlet(u=0))
    right = solve(problem, tolerance=1e-4)
    assert right.converged and right.check(1e-4).ok and true_error(right, exact) < 1e-4
    smooth = briefly(problem_of(LINE, Equation(lambda u_xx, x: u_xx + pi**2 * torch.sin(pi * x)), Dirichlet(u=0)))
    wrong = solve(problem, smooth.model, pk.Adam(0))
    assert not wrong.check(0.1).ok and "x = 0.37" in wrong.status
    assert wrong.error["u"] == pytest.approx(true_error(wrong, exact), rel=0.1)


def test_a_slow_decay_is_solved_on_its_own_scale():
    solution = solve(
        problem_of(pk.Box(t=(0, inf)), Equation(lambda u, u_t: u_t + 0.001 * u), Initial(u=1)), tolerance=1e-5
    )
    assert solution.converged and solution.predict(t=[1e3, 1e9])["u"] == pytest.approx([1 / np.e, 0], abs=1e-4)


def test_what_happens_far_out_is_not_missed():
    late = problem_of(pk.Box(t=(0, inf)), Equation(lambda u, u_t, t: u_t + u - 1.0 * (t > 200)), Initial(u=0))
    missed = constant(late, 0)
    assert not missed.converged and "t = 200" in missed.status
    assert missed.evaluate_error("u", t=300) == pytest.approx(1, rel=0.05)
    logarithm = problem_of(pk.Box(x=(0, inf)), Equation(lambda u_x, x: u_x - 1 / (1 + x)), Dirichlet(u=0))
    growing = briefly(logarithm, 150)
    assert growing.predict(x=10)["u"] == pytest.approx(np.log(11), rel=1e-2)
    assert not growing.converged and "Far out" in growing.status and not growing.check(0.1).ok


def test_the_verdict_does_not_depend_on_where_the_zero_lies():
    errors = []
    for zero in (0, 293):
        torch.manual_seed(0)
        solution = briefly(problem_of(LINE, Equation(lambda u_x, u_xx: 1e-4 * u_xx - u_x + 2), Dirichlet(u=zero)), 5)
        assert not solution.converged and not solution.check(0.1).ok
        errors.append(solution.error["u"])
        assert (
            0.2 < errors[-1] / true_error(solution, lambda x, zero=zero: zero + 2 * x - 2 * np.exp(1e4 * (x - 1))) < 5
        )
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)


def test_a_field_that_is_constant_converges():
    assert solve(problem_of(SLAB, HEAT, Initial(u=20), Dirichlet(u=20)), tolerance=1e-4).converged


def test_a_cantilever_that_barely_bends_is_not_converged():
    beam, stiffness, shear = pk.Box(x=(0, 1), y=(-0.05, 0.05)), 1 / 0.91, 1 / 2.6

    def balance(u_xx, u_xy, u_yy, v_xx, v_xy, v_yy):
        along = stiffness * (u_xx + 0.3 * v_xy) + shear * (u_yy + v_xy)
        return along, stiffness * (v_yy + 0.3 * u_xy) + shear * (u_xy + v_xx)

    free = Equation(
        lambda u_x, u_y, v_x, v_y: (v_y + 0.3 * u_x, u_y + v_x), on=beam.boundary.where(lambda y: abs(y) == 0.05)
    )
    load = Equation(
        lambda u_x, u_y, v_x, v_y, y: (u_x + 0.3 * v_y, shear * (u_y + v_x) + 1.5 * (1 - 400 * y**2)), on=beam.face(x=1)
    )
    problem = pk.Problem(beam, ["u", "v"], [Equation(balance), Dirichlet(u=0, v=0, on=beam.face(x=0)), free, load])
    solution = briefly(problem, 40, tolerance=1e-2)
    assert abs(solution.predict(x=1, y=0)["v"] / -402.416 - 1) > 0.1
    assert not solution.converged and solution.error["v"] > 0.1


def test_a_problem_that_lacks_a_condition_is_not_converged():
    solution = solve(
        problem_of(LINE, Equation(lambda u_xx: u_xx + 1), Dirichlet(u=0, on=LINE.face(x=0))), tolerance=1e-4
    )
    assert max(solution.residuals.values()) < 1e-4 and not solution.converged and "not unique" in solution.status


def test_a_problem_of_one_integral_is_not_unique():
    solution = solve(problem_of(LINE, pk.Integral("u", 1)))
    assert not solution.converged and not solution.check().unique


@pytest.mark.parametrize(("load", "is_unique"), [(5, True), (10.5, False), (20, False), (200, False)])
def test_zero_is_unique_only_below_the_buckling_load(load, is_unique):
    solution = constant(problem_of(LINE, Equation(lambda u, u_xx: u_xx + load * torch.sin(u)), Dirichlet(u=0)), 0)
    assert solution.converged == solution.check().unique == is_unique


def test_a_column_that_shortens_and_stays_straight_is_not_unique():
    terms = [
        Equation(lambda u, u_xx, v_x, v_xx: (u_xx - v_x * torch.sin(u), v_xx)),
        Dirichlet(u=0, v=lambda x: -20 * x),
    ]
    straight = torch.nn.Linear(1, 2)
    straight.weight.data, straight.bias.data = torch.tensor([[0.0], [-20.0]]), torch.zeros(2)
    solution = solve(pk.Problem(LINE, ["u", "v"], terms), straight, pk.Adam(0), scaling=False)
    assert not solution.converged and "u is constant in it" in solution.status


def test_the_reading_that_is_advised_finds_the_buckled_state():
    terms = [Equation(lambda u, u_xx: u_xx + 20 * torch.sin(u)), Dirichlet(u=0)]
    status = solve(problem_of(LINE, *terms), tolerance=1e-4).status
    reading = ast.literal_eval(status.split("Observations(")[1].split(")")[0])
    earlier = solve(problem_of(LINE, *terms, pk.Observations(reading)), seconds=2)
    buckled = solve(problem_of(LINE, *terms), earlier.model, tolerance=1e-4)
    # The period of a pendulum: 2·K(sin²(a/2)) = √20.
    assert buckled.converged and abs(buckled.predict(x=0.5)["u"]) == pytest.approx(2.19066, abs=1e-3)
    report = buckled.check()  # the classical solver starts at zero, and stays there
    assert report.ok and "constant solution" in repr(report)


@pytest.mark.parametrize(
    "capacity", [lambda u: 2000 * ((u > 0) & (u < 0.01)), lambda u: 20e3 / pi**0.5 * torch.exp(-((1e3 * u) ** 2))]
)
@pytest.mark.parametrize("has_space", [False, True])
def test_a_latent_heat_that_the_solution_skips_is_named(capacity, has_space):
    """Twenty units of heat go into melting at u = 0, so u ends at 43 and not at 63."""
    if has_space:
        terms = Equation(lambda u, u_t, u_xx: (1 + capacity(u)) * u_t - u_xx - 1), Neumann(u=0)
    else:
        terms = (Equation(lambda u, u_t: (1 + capacity(u)) * u_t - 1),)
    domain = pk.Box(**{"x": (0, 1)} if has_space else {}, t=(0, 100))
    line = torch.nn.Linear(1 + has_space, 1)
    line.weight.data, line.bias.data = torch.tensor([[0.0] * has_space + [1.0]]), torch.tensor([-37.0])
    solution = solve(problem_of(domain, *terms, Initial(u=-37)), line, pk.Adam(0), scaling=False)
    assert solution.error["u"] > 0.1 and "narrow feature of 'equation' at t = 37" in solution.status


def test_a_cross_flow_that_is_zero_does_not_make_a_channel_flow_look_undetermined():
    def stokes(u_x, v_y, p_x, p_y, lap_u, lap_v):
        return p_x - lap_u, p_y - lap_v, u_x + v_y

    inlet, outlet = Dirichlet(u=lambda y: y * (1 - y), v=0), Dirichlet(p=0, on=SQUARE.face(x=1))
    solution = briefly(pk.Problem(SQUARE, ["u", "v", "p"], [Equation(stokes), inlet, outlet]), 60)
    solution.model.branches[0].scale[1] *= 1e-12  # as a long run leaves it
    solution.model.branches[0].offset[1] = 0
    found = inquiry.Inquiry(solution)
    assert found.unique and max(found.error.values()) < 1e-2


def test_a_comparison_has_no_error_estimate():
    with pytest.raises(TypeError, match="comparison"):
        constant(problem_of(LINE, LAPLACE, Dirichlet(u=1)), 1).evaluate_error(lambda u: u > 0.5, x=0.3)


def test_the_estimate_is_close_at_a_corner_and_for_unresolved_waves():
    corner = lambda x, y: np.hypot(x, y) ** (2 / 3) * np.sin(2 / 3 * (np.arctan2(y, x) % (2 * pi)))
    solution = briefly(
        problem_of(pk.Box(x=(-1, 1), y=(-1, 1)) - pk.Box(x=(0, 1), y=(-1, 0)), LAPLACE, Dirichlet(u=corner)), 60
    )
    assert 0.2 < solution.error["u"] / true_error(solution, corner) < 5
    assert "re-entrant corner at x = 0, y = 0" in solution.status
    waves = lambda x, y: y0(100 * np.hypot(x - 0.4, y - 0.55))
    helmholtz = Equation(lambda lap_u, u: lap_u + 1e4 * u)
    solution = briefly(problem_of(SQUARE - pk.Disk((0.4, 0.55), 0.12), helmholtz, Dirichlet(u=waves)))
    assert 0.2 < solution.error["u"] / true_error(solution, waves) < 5


def test_a_small_residual_does_not_hide_a_front_that_is_free_to_drift():
    exact = lambda x: -np.tanh((x - 0.1) / 0.1)
    problem = problem_of(pk.Box(x=(-1, 1)), Equation(lambda u, u_x, u_xx: 0.05 * u_xx - u * u_x), Dirichlet(u=exact))
    solution = solve(problem, tolerance=1e-2)
    assert not solution.converged or true_error(solution, exact) < 3e-2


def test_training_goes_on_until_the_error_and_not_just_the_residual_is_small():
    k = pi + 1e-3
    exact = lambda x: (1 - np.cos(k * (x - 0.5)) / np.cos(k / 2)) / k**2
    solution = solve(problem_of(LINE, Equation(lambda u, u_xx: u_xx + k**2 * u - 1), Dirichlet(u=0)), tolerance=1e-2)
    assert solution.converged and true_error(solution, exact) < 1e-2


def test_a_current_that_cancels_has_its_own_error():
    """Drift and diffusion nearly balance across a junction at low bias."""
    drop, bias = 10.0, 1e-9
    current, exact = (lambda u, u_x: drop * u - u_x), drop * bias / (1 - np.exp(-drop))
    ends = Dirichlet(u=lambda x: np.exp(drop * x) * (1 - bias * x))
    solution = solve(problem_of(LINE, Equation(lambda u_x, u_xx: u_xx - drop * u_x), ends), tolerance=1e-5)
    x = np.linspace(0, 1, 101)
    errors, estimates = np.abs(solution.evaluate(current, x=x) - exact), solution.evaluate_error(current, x=x)
    assert solution.converged and errors.mean() > exact and 0.5 < estimates.mean() / errors.mean() < 5
    report = solution.check(expressions={"current": current, "slope": "u_x"}, classical_seconds=0)
    assert report.error["slope"] < 1e-4 and not report.ok and "current" in report.objections[0]


def test_any_expression_has_an_error_in_its_own_shape():
    exact = lambda x, y: np.exp(x) * np.sin(y)
    solution = briefly(problem_of(SQUARE, LAPLACE, Dirichlet(u=exact)), 12)
    x, y = np.linspace(0, 1, 12)[:, None], np.linspace(0, 1, 9)
    truths = np.stack([exact(x, y), exact(x, y + pi / 2)], axis=-1), exact(x, y) ** 2
    both = lambda grad_u, u: (grad_u, u**2)
    for found, truth, estimate in zip(
        solution.evaluate(both, x=x, y=y), truths, solution.evaluate_error(both, x=x, y=y), strict=True
    ):
        assert estimate.shape == truth.shape and np.linalg.norm(estimate) == pytest.approx(
            np.linalg.norm(found - truth), rel=0.2
        )
    flux_error = np.linalg.norm(solution.evaluate("u_n", x=1, y=y[1:-1]) - exact(1, y[1:-1]))
    assert np.linalg.norm(solution.evaluate_error("u_n", x=1, y=y[1:-1])) == pytest.approx(flux_error, rel=0.2)
    assert solution.evaluate_error(lambda x: x, x=0.5, y=0.5) == 0


@pytest.mark.parametrize(
    ("domain", "terms", "words"),
    [
        (
            SLAB,
            [HEAT, Initial(u=lambda x: x), Dirichlet(u=0)],
            ["disagree by 1 at x = 1, t = 0", "make the values agree"],
        ),
        (
            pk.Box(x=(0, 1), t=(0, 0.3)),
            [
                Equation(lambda u, u_t, u_x: u_t + u * u_x),
                Initial(u=lambda x: 1.0 * (x < 0.3)),
                Dirichlet(u=lambda x: 1 - x),
            ],
            ["jumps at x = 0.3", "viscosity"],
        ),
    ],
)
def test_the_status_names_what_limits_the_accuracy_and_asks_for_no_more_time(domain, terms, words, monkeypatch):
    monkeypatch.setattr("pinnkit.strategy.scheduler.EFFORT", 1.0)
    status = solve(problem_of(domain, *terms), pk.nn.MLP([2, 12, 12, 1])).status
    assert status.reason == "time limit" and all(word in status for word in words) and "seconds=" not in status


def test_more_time_is_advised_only_while_the_error_falls(monkeypatch):
    monkeypatch.setattr("pinnkit.strategy.scheduler.EFFORT", 0.2)
    falling = solve(pk.problems.helmholtz().problem, pk.nn.MLP([2, 16, 16, 1], "sine"))
    assert falling.status.reason == "time limit" and "seconds=" in falling.status
    monkeypatch.undo()
    level = solve(pk.problems.helmholtz().problem, pk.nn.MLP([2, 1, 1]))
    assert not level.converged and "seconds=" not in level.status and "stopped falling" in level.status


@pytest.mark.parametrize("steps", [2, 6, 12, 30])
def test_converged_and_check_agree_at_every_tolerance(steps):
    for tolerance in (1e-1, 1e-3, 1e-5):
        solution = briefly(pk.problems.sine_poisson(waves=1).problem, steps, tolerance=tolerance)
        converged, report = solution.converged, solution.check(tolerance)
        assert converged == report.ok == (solution.error["u"] <= tolerance) and solution.error == report.error
        assert f"{solution.error['u']:.1e}" in solution.status


@pytest.mark.parametrize("is_network_right", [True, False])
def test_neither_of_two_estimates_overrules_the_other(is_network_right, monkeypatch):
    """The classical solution is made to be that of another problem, or the network's own."""
    problem = pk.problems.sine_poisson(waves=1).problem
    solution = briefly(problem, 30 if is_network_right else 1)
    other = pk.reference.converged(pk.problems.sine_poisson(waves=2).problem)
    other.predict = other.predict if is_network_right else solution.predict
    monkeypatch.setattr(inquiry.reference, "converged", lambda *_, **__: other)
    assert solution.converged == is_network_right
    report = solution.check(1e-3)
    assert not report.ok and "Two estimates disagree" in repr(report) and not solution.converged


def test_the_verdict_is_saved(tmp_path):
    solution = briefly(pk.problems.sine_poisson(waves=1).problem, 10)
    solution.save(tmp_path / "a.pk")
    for problem in (None, solution.problem):
        loaded = pk.load(tmp_path / "a.pk", problem=problem)
        assert (loaded.error, loaded.tolerance, loaded.status) == (solution.error, 1e-3, solution.status)
    assert loaded.check(classical_seconds=0).error == pytest.approx(solution.error, rel=1e-6)


def test_forty_coupled_equations_are_checked():
    names = [f"u{i}" for i in range(40)]
    rates = ", ".join(f"{name}_t + {name} - {earlier}" for name, earlier in zip(names, ["0", *names], strict=False))
    chain = eval(f"lambda {', '.join([*names, *(name + '_t' for name in names)])}: ({rates})")
    problem = pk.Problem(
        pk.Box(t=(0, 1)), names, [Equation(chain), Initial({n: 2.0 * (i % 2) for i, n in enumerate(names)})]
    )
    solution = solve(problem, pk.nn.MLP([1, 5, 40]), pk.GaussNewton(15))
    t = np.linspace(0, 1, 500)
    true = np.sqrt(np.mean((solution.predict(t=t)["u1"] - 2 * np.exp(-t)) ** 2)) / np.std(2 * np.exp(-t))
    assert solution.check(classical_seconds=0).error["u1"] == pytest.approx(true, rel=0.2)


def test_a_report_is_judged_at_any_tolerance():
    report = briefly(pk.problems.sine_poisson(waves=1).problem, 8).check(classical_seconds=0)
    assert (
        replace(report, tolerance=1.1 * report.error["u"]).ok != replace(report, tolerance=0.9 * report.error["u"]).ok
    )


def test_an_error_that_lies_all_in_a_thin_initial_layer_is_measured():
    k, t = 3e4, np.linspace(2, 12, 1_000_001)

    class TooWide(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.rate = torch.nn.Parameter(torch.tensor(k / 6, dtype=torch.float64))

        def forward(self, t):
            return t.cos() + t.sin() / k - np.cos(2) * 2 * (-self.rate * (t - 2)).sigmoid()

    terms = [Equation(lambda t, u, u_t: u_t + k * (u - t.cos())), Initial(u=0)]
    solution = solve(pk.Problem(pk.Box(t=(2, 12)), "u", terms), TooWide(), pk.Adam(0), scaling=False)
    exact = np.cos(t) + np.sin(t) / k - np.cos(2) * np.exp(-k * (t - 2))
    true = np.sqrt(np.mean((solution.predict(t=t)["u"] - exact) ** 2)) / exact.std()
    assert not solution.converged and solution.error["u"] == pytest.approx(true, rel=0.5)
