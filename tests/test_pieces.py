"""Solving on pieces, against exact solutions."""

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit import memory
from pinnkit.nn import HPKM, KAN, MLP, Pieces

SQUARE, LINE = pk.Box(x=(0, 1), y=(0, 1)), pk.Box(x=(0, 1))
ELL = pk.Box(x=(-1, 1), y=(-1, 1)) - pk.Box(x=(0, 1), y=(-1, 0))


def solve(problem, model="pieces", stages=None, **options):
    return pk.solve(problem, model, stages, progress=False, **options)


def error(solution, exact, field="u", place=None):
    problem = solution.problem
    points = problem.scatter(2000, np.random.default_rng(5), place or problem.region(field)).coordinates
    truth = problem.exact_at(exact, points)
    return np.sqrt(np.mean((solution.predict(**problem.axes.split(points))[field] - truth) ** 2)) / truth.std()


def at_corner(x, y):
    return np.hypot(x, y) ** (2 / 3) * np.sin(2 / 3 * ((np.arctan2(y, x) + 1e-12) % (2 * np.pi)))


def harmonic(x, y):
    return np.exp(x) * np.sin(y + 1)


def laplace(domain, exact):
    return pk.Problem(domain, "u", [pk.Equation(lambda lap_u: lap_u), pk.Dirichlet(u=exact)])


@pytest.fixture(scope="module")
def corner():
    return solve(laplace(ELL, at_corner), None, tolerance=1e-4)


def test_default_training_takes_pieces_for_a_corner_and_knows_its_error(corner):
    assert corner.converged and isinstance(corner.network, Pieces)
    assert 1 / 5 < corner.error["u"] / error(corner, at_corner) < 5
    assert error(corner, at_corner) < 1e-4 and corner.network.partition.sizes.min() < 0.02


def test_points_on_a_wall_or_a_rounding_off_it_are_not_given_to_the_piece_beyond(corner):
    along = np.linspace(0.1, 1, 10)
    for miss in (0, 5e-8):
        assert corner.predict(x=along, y=-miss)["u"] == pytest.approx(0, abs=1e-4)
        assert corner.predict(x=miss, y=-along)["u"] == pytest.approx(0, abs=1e-4)


def test_it_is_saved_exported_and_drawn(corner, tmp_path):
    import onnxruntime

    points = corner.problem.sample(50, np.random.default_rng(0)).coordinates
    expected = corner.model(torch.tensor(points)).detach().numpy()
    corner.save(tmp_path / "a.pk")
    assert np.array_equal(pk.load(tmp_path / "a.pk").predict(x=points[:, 0], y=points[:, 1])["u"], expected[:, 0])
    corner.export_model(tmp_path / "a.pt2")
    assert torch.export.load(tmp_path / "a.pt2").module()(torch.tensor(points)).numpy() == pytest.approx(expected)
    corner.export_model(tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    assert session.run(None, {"points": points})[0] == pytest.approx(expected, rel=0, abs=1e-12)
    (outlines,) = (own for own in pk.plot.pieces(corner).collections if own.get_gid() == "pieces")
    assert len(outlines.get_paths()) == len(corner.network.partition)


def test_a_run_that_is_broken_off_resumes_to_the_same_result(corner, tmp_path):
    def interrupt(so_far):
        if len(so_far.history) == 3 and so_far.status.reason == "running":
            raise KeyboardInterrupt

    options = {"tolerance": 1e-4, "checkpoint": tmp_path / "run.pk"}
    assert solve(corner.problem, None, callbacks=interrupt, **options).status.reason == "interrupted"
    assert torch.equal(solve(corner.problem, None, **options).network.weights, corner.network.weights)


def test_a_model_goes_on_in_another_domain(corner):
    other = solve(laplace(pk.Box(x=(-1, 2), y=(-1, 1)), harmonic), corner.model, tolerance=1e-5)
    assert other.converged and error(other, harmonic) < 1e-5


def test_refinement_stops_short_of_the_memory(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 3e7)
    solution = solve(laplace(ELL, at_corner), tolerance=1e-8)
    assert "GB of memory" in solution.status and not solution.converged
    assert error(solution, at_corner) < 1e-2


def test_a_slender_beam_keeps_its_load():
    stiffness, shear, beam = 1 / 0.91, 1 / 2.6, pk.Box(x=(0, 1), y=(-0.02, 0.02))

    def balance(u_xx, u_xy, u_yy, v_xx, v_xy, v_yy):
        along = stiffness * (u_xx + 0.3 * v_xy) + shear * (u_yy + v_xy)
        return along, stiffness * (v_yy + 0.3 * u_xy) + shear * (v_xx + u_xy) - 1

    free = lambda u_x, u_y, v_x, v_y: (u_y + v_x, v_y + 0.3 * u_x)
    terms = [pk.Equation(balance), pk.Dirichlet(u=0, v=0, on=beam.face(x=0))]
    terms += [pk.Equation(free, on=beam.face(y=side)) for side in (-0.02, 0.02)]
    terms += [pk.Equation(lambda u_x, u_y, v_x, v_y: (u_y + v_x, u_x + 0.3 * v_y), on=beam.face(x=1))]
    solution = solve(pk.Problem(beam, ["u", "v"], terms), tolerance=1e-2)
    assert solution.converged
    assert solution.predict(x=1, y=0)["v"] == pytest.approx(-1.5 / 0.04**2, rel=1e-2)  # qL⁴/8EI


def test_a_strong_nonlinearity_is_reached_by_continuation():
    front = lambda x: -np.tanh((x - 0.3) / 0.02)
    terms = [pk.Equation(lambda u, u_x, u_xx: u * u_x - 0.01 * u_xx), pk.Dirichlet(u=front)]
    solution = solve(pk.Problem(pk.Box(x=(0.28, 1)), "u", terms), tolerance=1e-6)
    assert solution.history["load"].min() < 1 and error(solution, front) < 1e-6


def test_materials_periods_and_integrals():
    lower, upper = pk.Box(y=(0, 0.4)), pk.Box(y=(0.4, 1))
    wave = lambda x: np.cos(2 * np.pi * x)
    exact = {"a": lambda x, y: wave(x) * (y - 0.4) + 2, "b": lambda x, y: wave(x) * (y - 0.4) / 50 + 2}
    terms = [
        pk.Equation(lambda x, y, lap_a: lap_a + 4 * np.pi**2 * wave(x) * (y - 0.4)),
        pk.Equation(lambda x, y, lap_b: lap_b + 4 * np.pi**2 * wave(x) * (y - 0.4) / 50),
        pk.Interface("a", "b", flux=(1, 50)),
        pk.Periodic("x"),
        pk.Neumann(a=lambda x: -wave(x), on=SQUARE.face(y=0)),
        pk.Neumann(b=lambda x: wave(x) / 50, on=SQUARE.face(y=1)),
        pk.Mean("a", 2),
    ]
    solution = solve(pk.Problem(SQUARE, [pk.Field("a", on=lower), pk.Field("b", on=upper)], terms), tolerance=1e-6)
    assert solution.converged and max(error(solution, exact[field], field) for field in exact) < 1e-6


def test_an_unknown_constant_is_found_from_readings():
    x = np.linspace(0.05, 0.95, 12)
    terms = [pk.Equation(lambda a, u, u_xx: u_xx - a * u), pk.Dirichlet(u=lambda x: np.cosh(3 * x))]
    terms += [pk.Observations({"x": x, "u": np.cosh(3 * x)})]
    solution = solve(pk.Problem(LINE, "u", terms, {"a": pk.Unknown(2.0)}))
    assert solution.converged and solution.unknowns["a"].value == pytest.approx(9, rel=1e-8)


def test_noisy_readings_give_the_least_squares_constant():
    from scipy.optimize import curve_fit

    x = np.linspace(0, 1, 30)
    u = np.exp(-2 * x) + 0.02 * np.random.default_rng(0).normal(size=30)
    terms = [pk.Equation(lambda a, u, u_x: u_x + a * u), pk.Observations({"x": x, "u": u}, sigma=0.02)]
    found = solve(pk.Problem(LINE, "u", terms, {"a": pk.Unknown(1.0)})).unknowns["a"]
    fit, covariance = curve_fit(lambda x, a, b: b * np.exp(-a * x), x, u, sigma=0.02, absolute_sigma=True)
    assert found.value == pytest.approx(fit[0], abs=1e-3) and found.std == pytest.approx(covariance[0, 0] ** 0.5, 0.2)


@pytest.mark.parametrize("model", ["pieces", "mlp"])
def test_the_error_of_a_rule_for_an_integral_is_not_passed(model):
    terms = [pk.Equation(lambda u_x: u_x - 1), pk.Integral("u", 3.00045, on=LINE.where(lambda x: x < 0.03))]
    solution = solve(pk.Problem(LINE, "u", terms), model, seconds=0.7)
    assert not solution.converged or error(solution, lambda x: x + 100) < 1e-3


@pytest.mark.parametrize(("start", "mode"), [(8.0, 1), (45.0, 2), (160.0, 4)])
def test_the_nearest_eigenvalue_is_found(start, mode):
    terms = [pk.Equation(lambda k, u, u_xx: u_xx + k * u), pk.Dirichlet(u=0), pk.Mean(lambda u: u**2, 0.5)]
    solution = solve(pk.Problem(LINE, "u", terms, {"k": pk.Unknown(start)}))
    assert solution.converged and solution.unknowns["k"].value == pytest.approx((mode * np.pi) ** 2, rel=1e-8)


def test_a_pulse_in_time_is_cut_out_before_the_first_solve():
    terms = [pk.Equation(lambda t, u_t: u_t - 600 * ((t > 50) & (t < 50 + 1 / 60))), pk.Initial(u=5)]
    solution = solve(pk.Problem(pk.Box(t=(0, 168)), "u", terms))
    assert len(solution.history) == 1 and solution.predict(t=[49, 168])["u"] == pytest.approx([5, 15], rel=1e-6)


def test_a_source_with_a_round_edge_has_its_whole_mass():
    terms = [pk.Equation(lambda x, y, lap_u: lap_u + 1.0 * (x**2 + y**2 < 0.01)), pk.Dirichlet(u=0)]
    solution = solve(pk.Problem(pk.Disk(), "u", terms), callbacks=lambda so_far: len(so_far.history) >= 3)
    assert solution.predict(x=0.5, y=0)["u"] == pytest.approx(0.005 * np.log(2), rel=3e-4)


def test_many_waves_from_a_narrow_throat_reach_the_mouth():
    k, horn = 146.5, pk.Box(x=(0.02, 2))
    wave = lambda x: np.exp(1j * k * x) / x
    slope = wave(0.02) * (1j * k - 1 / 0.02)
    terms = [
        pk.Equation(
            lambda x, p, q, p_x, q_x, p_xx, q_xx: (p_xx + 2 * p_x / x + k**2 * p, q_xx + 2 * q_x / x + k**2 * q)
        ),
        pk.Neumann(p=-slope.real, q=-slope.imag, on=horn.face(x=0.02)),
        pk.Equation(lambda p, q, p_x, q_x: (p_x + k * q + p / 2, q_x - k * p + q / 2), on=horn.face(x=2)),
    ]
    solution = solve(pk.Problem(horn, ["p", "q"], terms), tolerance=5e-5)
    assert solution.converged and error(solution, lambda x: wave(x).real, "p") < 5e-5


def test_three_axes_with_a_curved_boundary():
    exact = lambda x, y, z: np.exp(x) * np.sin(y) + z
    solution = solve(laplace(pk.Ball(), exact), tolerance=1e-3)
    assert solution.converged and error(solution, exact) < 1e-3


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ([pk.Equation(lambda x, lap_u: lap_u - x + 0.5), pk.Neumann(u=0)], "not unique"),
        ([pk.Equation(lambda lap_u, u: lap_u + 2 * np.pi**2 * u), pk.Dirichlet(u=0)], "not unique"),
        ([pk.Equation(lambda lap_u: lap_u - 1), pk.Neumann(u=0), pk.Mean("u", 0)], "cannot be trusted"),
    ],
    ids=["no level", "resonance", "contradiction"],
)
def test_a_problem_with_many_solutions_or_none_is_not_passed(terms, words):
    solution = solve(pk.Problem(SQUARE, "u", terms), seconds=1.5)
    assert not solution.converged and words in solution.status


@pytest.mark.parametrize("local", [MLP([2, 8, 1]), HPKM(MLP([2, 4, 1]), KAN([2, 1], 2, 5))], ids=["mlp", "hybrid"])
def test_trained_local_networks_solve_under_every_optimiser(local, tmp_path):
    stages = [pk.Adam(10, lr=1e-2), pk.LBFGS(5), pk.GaussNewton(20)]
    solution = solve(laplace(ELL, harmonic), Pieces((2, 2), local), stages)
    history, truth = solution.history, error(solution, harmonic)
    assert history["loss"][9] < history["loss"][0] and history["loss"][14] < history["loss"][9]
    assert truth < 3e-3 and 1 / 3 < solution.error["u"] / truth < 3
    solution.save(tmp_path / "a.pk")
    assert error(pk.load(tmp_path / "a.pk", problem=solution.problem), harmonic) == truth


def test_pieces_and_a_network_share_a_problem():
    terms = [pk.Equation(lambda u_xx, v, v_x: (u_xx - v, v_x - v)), pk.Dirichlet(u=lambda x: np.exp(x))]
    terms += [pk.Dirichlet(v=1, on=LINE.face(x=0))]
    model = pk.nn.DualNetwork(u=Pieces((3,)), v=MLP([1, 6, 1]))
    solution = solve(pk.Problem(LINE, ["u", "v"], terms), model, pk.GaussNewton(30))
    assert solution.converged and error(solution, lambda x: np.exp(x)) < 1e-4


@pytest.mark.parametrize(
    ("problem", "options", "words"),
    [
        (pk.problems.high_dimensional_poisson().problem, {}, "more than 4 axes"),
        (pk.Problem(pk.Box(x=(0, np.inf)), "u", [pk.Equation(lambda u, u_x: u_x + u)]), {}, "not bounded"),
        (pk.Problem(LINE, "u", [pk.Observations({"x": [0, 0.5, 1], "u": [0, 1, 0]})]), {}, "readings alone"),
        (laplace(SQUARE, harmonic), {"dtype": torch.float32}, "float64"),
        (laplace(SQUARE, harmonic), {"stages": pk.Adam(5)}, "pk.nn.Pieces"),
    ],
)
def test_what_pieces_cannot_take_is_refused_with_the_reason(problem, options, words):
    with pytest.raises(ValueError, match=words):
        solve(problem, **options)


def test_pieces_solve_on_a_gpu(device):
    solution = solve(laplace(ELL, harmonic), device="cuda", tolerance=1e-6)
    assert solution.network.weights.is_cuda and solution.converged and error(solution, harmonic) < 1e-6
