"""The loop, the optimisers and what a run promises."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.optim import solvers
from pinnkit.optim.jacobian import Band, BlockJacobian

CASE = pk.problems.sine_poisson(waves=0.5)
X = np.linspace(0, 1, 50)


def solve(problem=CASE.problem, model=None, stages=None, **options):
    return pk.solve(problem, model, stages, progress=False, **options)


class Own(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.out = torch.nn.Linear(1, 8), torch.nn.Linear(8, 1)

    def forward(self, x):
        return self.out(torch.sin(self.hidden(x))).squeeze(-1)


@pytest.mark.parametrize(
    "build",
    [
        Own,
        lambda: pk.nn.KAN([1, 3, 1], degree=5),
        lambda: pk.nn.HPKM(pk.nn.MLP([1, 8, 1]), pk.nn.KAN([1, 1]), 0.3),
    ],
)
@pytest.mark.parametrize(
    ("stage", "bound"),
    [
        (pk.Adam(150, 3e-2), 0.1),
        (pk.LBFGS(80, precondition=False), 2e-2),
        (pk.LBFGS(80), 5e-3),
        (pk.GaussNewton(20), 1e-3),
    ],
)
def test_every_optimiser_trains_every_kind_of_model(build, stage, bound):
    equation, ends = CASE.problem.terms
    problem = pk.Problem(CASE.problem.domain, ["u"], [pk.Equation(equation.function, points=60), ends])
    assert CASE.error(solve(problem, build(), [stage])) < bound


@pytest.mark.parametrize("shape", [(30, 8), (8, 30), (500, 400)])
def test_damped_solves_match_numpy(shape):
    matrix, residual = torch.randn(shape, dtype=torch.float64), torch.randn(shape[0], dtype=torch.float64)
    matrix[:3, :2] = 0
    bands = [Band(slice(0, 3), {1: matrix[:3, 2:]}), Band(slice(3, shape[0]), {0: matrix[3:, :2], 1: matrix[3:, 2:]})]
    jacobian = BlockJacobian(bands, [slice(0, 2), slice(2, shape[1])], shape[0], matrix.device)
    gradient = matrix.T @ residual
    expected = -np.linalg.solve(matrix.T @ matrix + 0.1 * torch.eye(shape[1], dtype=torch.float64), gradient)
    for solver in (solvers.normal_equations, solvers.most_accurate, solvers.semi_normal_equations):
        np.testing.assert_allclose(solver(jacobian, 0.1)(residual), expected, atol=1e-10)
    assert solvers.normal_equations(jacobian, -1e9)(residual).isnan().any()
    np.testing.assert_allclose(-solvers.hessian_inverse(jacobian, 0.1)(gradient), expected, atol=1e-9)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("precondition", [True, False])
def test_lbfgs_after_adam_goes_on_improves_and_says_why_it_stopped(dtype, precondition):
    equation, *conditions = pk.problems.burgers().problem.terms
    problem = pk.Problem(pk.Box(x=(-1, 1), t=(0, 1)), ["u"], [pk.Equation(equation.function, points=400), *conditions])
    model, adam = pk.nn.MLP([2, 10, 10, 1]), pk.Adam(100, 1e-2)
    first = solve(problem, model, [adam], dtype=dtype)
    both = solve(problem, model, [adam, pk.LBFGS(100, precondition=precondition)], dtype=dtype)
    assert list(both.history["stage"]).count("LBFGS") == 100
    assert max(both.residuals.values()) < 0.7 * max(first.residuals.values())
    assert "LBFGS took all 100 steps" in both.status and not both.converged


def test_lbfgs_stops_at_rounding_and_says_so():
    problem = pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Equation(lambda u, x: u - x, points=X)])
    solution = solve(problem, pk.nn.MLP([1, 1]), [pk.LBFGS(500)], dtype=torch.float32)
    assert len(solution.history) < 100 and "precision of torch.float32" in solution.status and solution.converged


def test_adam_steps_its_scheduler():
    schedule = lambda optimiser: torch.optim.lr_scheduler.StepLR(optimiser, 5, 0.0)
    model = pk.nn.MLP([1, 4, 1])
    short, long = (solve(model=model, stages=pk.Adam(steps, schedule=schedule)) for steps in (5, 20))
    np.testing.assert_array_equal(short.predict(x=X)["u"], long.predict(x=X)["u"])


def test_stated_weights_and_points_are_used_as_given():
    terms = [pk.Equation(lambda u_x: u_x - 1, weight=3, points=X), pk.Dirichlet(u=2, weight=5, name="ends")]
    model = torch.nn.Linear(1, 1).double()
    objective = pk.Objective(pk.Problem(pk.Box(x=(0, 1)), ["u"], terms), model, scaling=False)
    slope, intercept = model.weight.item(), model.bias.item()
    expected = {
        "equation": 3 * (slope - 1) ** 2,
        "ends": 2.5 * ((intercept - 2) ** 2 + (slope + intercept - 2) ** 2),
    }
    objective.resample()
    assert {name: share.item() for name, share in objective.terms().items()} == pytest.approx(expected)
    assert objective.loss().item() == pytest.approx(sum(expected.values()))


def test_objective_serves_a_hand_written_loop():
    objective = pk.Objective(CASE.problem, pk.nn.MLP([1, 8, 1]), rows=50)
    optimiser = torch.optim.Adam(objective.parameters(), lr=3e-2)
    for _ in range(300):
        optimiser.zero_grad()
        objective.loss().backward()
        optimiser.step()
    assert objective.model(torch.tensor([[0.5]])).item() == pytest.approx(1, abs=0.05)


def test_a_seed_fixes_the_result_and_nothing_global_changes():
    def state():
        numpy_position = np.random.get_state()[2]  # noqa: NPY002
        return torch.get_default_dtype(), torch.get_num_threads(), torch.get_rng_state().tolist(), numpy_position

    before = state()
    first, again, other = (solve(model="mlp", seed=seed, tolerance=1e-5).predict(x=X)["u"] for seed in (1, 1, 2))
    solve(model="pieces")
    assert (first == again).all() and (first != other).any()
    assert state() == before


def test_importing_changes_nothing_global_and_leaves_slow_modules_for_later():
    code = (
        "import sys, torch; state = torch.get_rng_state(), torch.get_num_threads(); import pinnkit;"
        "assert torch.equal(state[0], torch.get_rng_state()) and state[1] == torch.get_num_threads();"
        "assert torch.get_default_dtype() == torch.float32;"
        "assert not {'matplotlib', 'scipy.stats', 'scipy.optimize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_users_model_is_copied_and_a_solution_can_be_continued():
    model = pk.nn.MLP([1, 8, 1])
    weights = model.layers[0].weight.clone()
    first = solve(model=model, stages=pk.GaussNewton(3))
    assert torch.equal(weights, model.layers[0].weight) and first.network.widths == [1, 8, 1]
    assert CASE.error(solve(model=first.model, stages=pk.Adam(0))) == CASE.error(first)
    assert CASE.error(solve(model=first.model, stages=pk.GaussNewton(20))) < 0.1 * CASE.error(first)


@pytest.mark.parametrize("stages", [None, [pk.LBFGS(10_000)]])
def test_an_interrupt_returns_the_best_model_so_far(stages):
    calls = []

    def equation(x, u_xx):
        calls.append(None)
        if len(calls) > 100:
            raise KeyboardInterrupt
        return u_xx + torch.pi**2 * torch.sin(torch.pi * x)

    solution = solve(
        pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Equation(equation), pk.Dirichlet(u=0)]), "mlp", stages=stages
    )
    assert solution.status.reason == "interrupted" and not solution.converged
    assert CASE.error(solution) < 1e-2


def test_divergence_returns_the_best_model_so_far():
    solution = solve(model=pk.nn.MLP([1, 8, 1]), stages=[pk.GaussNewton(20), pk.Adam(100, lr=1e6)])
    assert solution.status.reason == "diverged" and "learning rate" in solution.status and not solution.converged
    assert CASE.error(solution) < 1e-3


def test_a_time_limit_gives_a_model_and_a_remedy():
    solution = solve(pk.problems.burgers().problem, seconds=1e-3)
    assert solution.status.reason == "time limit" and "seconds=" in solution.status and not solution.converged
    assert pickle.loads(pickle.dumps(solution.status)).reason == "time limit"


def test_too_few_points_are_not_converged_however_small_the_loss():
    terms = [
        pk.Equation(pk.problems.sine_poisson().problem.terms[0].function, points=X[::10]),
        pk.Dirichlet(u=0),
    ]
    solution = solve(pk.Problem(pk.Box(x=(0, 1)), ["u"], terms), pk.nn.MLP([1, 12, 1]), pk.GaussNewton(60))
    assert solution.history["loss"][-1] < 1e-15
    assert not solution.converged and "more points" in solution.status


def test_contradictory_conditions_are_not_converged():
    terms = [pk.Equation(lambda u_x: u_x), pk.Dirichlet(u=lambda x: x)]
    assert not solve(pk.Problem(pk.Box(x=(0, 1)), ["u"], terms), pk.nn.MLP([1, 6, 1])).converged


def test_a_jacobian_past_the_limit_is_refused_with_its_size():
    terms = [pk.Equation(lambda u_x: u_x - 1, points=200_000), pk.Dirichlet(u=lambda x: x)]
    with pytest.raises(ValueError, match="GB"):
        solve(pk.Problem(pk.Box(x=(0, 1)), ["u"], terms), model=pk.nn.MLP([1, 600, 600, 1]), stages=pk.GaussNewton(1))


def test_predict_broadcasts_and_names_what_is_missing():
    solution = solve(pk.problems.advection().problem, stages=pk.Adam(0))
    grid = solution.predict(x=X[:, None], t=[0, 0.1, 0.2])["u"]
    assert grid.shape == (50, 3) and solution.predict(x=0, t=0.1)["u"] == pytest.approx(grid[0, 1])
    with pytest.raises(TypeError, match="x, t"):
        solution.predict(x=X)
    with pytest.raises(ValueError, match="broadcast"):
        solution.predict(x=X, t=[0, 1])


def test_the_progress_bar_counts_steps(capsys):
    pk.solve(CASE.problem, stages=pk.Adam(3))
    assert "3/3" in capsys.readouterr().err


def test_no_tensor_is_made_on_the_default_device():
    with torch.device("meta"):
        solution = solve(pk.problems.rod(0.01).problem, device="cpu", seconds=2)
        assert np.isfinite([solution.predict(x=0.5, t=0.5)["u"], solution.unknowns["a"].value]).all()


def test_a_failure_part_way_keeps_the_work_and_is_reported():
    calls = []

    def equation(x, u_xx):
        calls.append(None)
        if len(calls) == 100:
            raise MemoryError("no room")
        return u_xx + torch.pi**2 * torch.sin(torch.pi * x)

    problem = pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Equation(equation), pk.Dirichlet(u=0)])
    with pytest.warns(UserWarning, match="no room"):
        solution = solve(problem, pk.nn.MLP([1, 8, 1]), pk.Adam(500, 3e-2))
    assert solution.status.reason == "failed" and not solution.converged
    assert CASE.error(solution) < 0.3 and max(solution.residuals.values()) < 0.3


def test_a_condition_at_listed_points_is_judged_between_them():
    box = pk.Box(x=(0, 1), t=(0, 1))
    start = pk.Initial(u=lambda x: x + np.sin(4 * np.pi * x), points={"x": np.linspace(0, 1, 5), "t": 0})
    problem = pk.Problem(box, ["u"], [pk.Equation(lambda u_t: u_t), start])
    solution = solve(problem, pk.nn.MLP([2, 1]), pk.GaussNewton(8))
    assert solution.history["loss"][-1] < 1e-20 and not solution.converged


def test_a_continued_model_follows_new_bounds_and_refuses_other_fields():
    def problem(unknown, field="u"):
        terms = [pk.Equation(lambda u_x, a: u_x - a), pk.Dirichlet(u=lambda x: 1.5 * x + 1)]
        return pk.Problem(pk.Box(x=(0, 1)), [field], terms, {"a": unknown})

    first = solve(problem(pk.Unknown(1e-9)), pk.nn.MLP([1, 1]))
    assert first.unknowns["a"].value == pytest.approx(1.5)
    second = solve(problem(pk.Unknown(0.5, bounds=(0, 1))), first.model, pk.GaussNewton(5))
    assert second.unknowns["a"].value <= 1 and not second.converged
    with pytest.raises(ValueError, match="positive u"):
        solve(problem(pk.Unknown(1), pk.Field("u", positive=True)), first.model)


def test_float32_refuses_an_axis_that_it_cannot_resolve():
    problem = pk.Problem(pk.Box(t=(1.7e9, 1.7e9 + 600)), ["u"], [pk.Equation(lambda u_t: u_t), pk.Initial(u=1)])
    with pytest.raises(ValueError, match="axis t"):
        solve(problem, dtype=torch.float32)


def test_an_objective_can_be_copied():
    objective = pk.Objective(CASE.problem, pk.nn.MLP([1, 4, 1]))
    assert torch.equal(copy.deepcopy(objective).linearise()[1].dense(), objective.linearise()[1].dense())


def test_a_growing_solution_does_not_hide_a_missed_condition():
    class Exponential(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.start = torch.nn.Parameter(torch.tensor(3.0))

        def forward(self, t):
            return self.start * t.exp()

    problem = pk.Problem(pk.Box(t=(0, 20)), ["u"], [pk.Equation(lambda u, u_t: u_t - u), pk.Initial(u=1)])
    solution = solve(problem, Exponential(), pk.Adam(0), scaling=False)
    assert not solution.converged and "'initial'" in solution.status


def test_lbfgs_crosses_a_plateau_whose_fall_is_below_the_rounding_of_the_loss():
    terms = [
        pk.Equation(lambda u, x: u - x, weight=1, points=X),
        pk.Equation(lambda u: 0 * u + 3e4, weight=1, points=X),
    ]
    problem, model = pk.Problem(pk.Box(x=(0, 1)), ["u"], terms), pk.nn.MLP([1, 6, 1])
    solution = solve(problem, model, pk.LBFGS(60, precondition=False), dtype=torch.float32, scaling=False)
    np.testing.assert_allclose(solution.predict(x=X)["u"], X, atol=1e-2)


def test_an_assigned_weight_takes_effect_and_is_kept():
    objective = pk.Objective(pk.problems.advection().problem, pk.nn.MLP([2, 4, 1]).double())
    unweighted = objective.terms()["initial"].item() / objective.weights["initial"].item()
    objective.weights["initial"] = 1e3
    assert objective.terms()["initial"].item() == pytest.approx(1e3 * unweighted)
    objective.balance()
    assert objective.weights["initial"] == 1e3
    with pytest.raises(ValueError, match="read-only"):
        objective.weights["initial"][0] = 5
    with pytest.raises(KeyError, match="Did you mean 'initial'"):
        objective.weights["inital"] = 1
    with pytest.raises(ValueError, match="from 0 up"):
        objective.weights["initial"] = -1


def test_a_default_network_goes_on_growing_and_the_users_own_does_not(tmp_path):
    def sizes(model):
        enough = lambda so_far: len(set(so_far.history["parameters"])) > 1
        return set(solve(model=model, tolerance=1e-15, callbacks=enough).history["parameters"])

    small = pk.Strategy([pk.strategy.Network(("tanh",), size=12)], [])
    solve(strategy=small, tolerance=1e-2).save(tmp_path / "default.pk")
    assert len(sizes(pk.load(tmp_path / "default.pk").model)) > 1
    assert len(sizes(solve(model=pk.nn.MLP([1, 3, 1]), stages=pk.Adam(0)).model)) == 1


def test_default_training_does_not_compile_under_a_short_limit(monkeypatch):
    monkeypatch.setattr("pinnkit.inference.default_trial._MOST_PARAMETERS_FOR_GAUSS_NEWTON", 0)
    monkeypatch.setattr("pinnkit.training.optimisers.stages._WORK_THAT_REPAYS_COMPILING", 0)
    monkeypatch.setattr("pinnkit.training.optimisers.stages.Compiler", lambda: pytest.fail("It compiled."))
    solution = solve(model=pk.nn.MLP([1, 3, 1]), seconds=50, callbacks=lambda so_far: len(so_far.history) > 0)
    assert solution.history[0]["stage"] == "Adam"


def test_a_crash_in_training_fails_a_test_that_does_not_expect_it(monkeypatch):
    monkeypatch.setattr("pinnkit.training.trial.Trial.adapt", lambda *_: 1 / 0)
    with pytest.raises(UserWarning, match="ZeroDivisionError"):
        solve(stages=pk.GaussNewton(20))
