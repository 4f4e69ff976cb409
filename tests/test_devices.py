"""All that works on the CPU works on a GPU, and a step seldom waits for it. Each test runs on a mock GPU too."""

import copy
import pickle

import numpy as np
import pytest
import torch
from scipy.interpolate import CubicSpline, RegularGridInterpolator, interp1d
from torch import nn

import pinnkit as pk
from pinnkit.nn import HPKM, KAN, MLP

X = np.linspace(0, 1, 9)
LINE = pk.Box(x=(0, 1))
NETWORKS = {
    "mlp": lambda: MLP([1, 4, 1]),
    "kan": lambda: KAN([1, 2, 1], 3),
    "hybrid": lambda: HPKM(MLP([1, 3, 1]), KAN([1, 1], 3), learn_xi=True),
}


def rod(residual=lambda u, u_xx: u_xx - u, value=lambda x: np.exp(x)):
    return pk.Problem(LINE, "u", [pk.Equation(residual, points=24), pk.Dirichlet(u=value)])


def solve(problem, model=None, stages=None, device="cuda", **options):
    return pk.solve(problem, model, stages, device=device, progress=False, **options)


def values(solution):
    return solution.predict(x=X)["u"]


def is_on_gpu(solution):
    return all(tensor.is_cuda for tensor in (*solution.model.parameters(), *solution.model.buffers()))


def objective(problem, model, device="cuda"):
    return pk.Objective(problem, copy.deepcopy(model), device=device, dtype=torch.float64)


def uneven_kan(**options):
    kan = KAN([1, 2, 1], 3, **options).double()
    kan.adapt(torch.linspace(-1, 1, 50, dtype=torch.float64)[:, None] ** 3)
    assert not any(layer.splines.is_uniform for layer in kan.layers)
    return kan


def test_a_default_solve_is_checked_evaluated_and_plotted(device):
    solution = solve(rod(), tolerance=1e-3)
    assert is_on_gpu(solution) and solution.converged
    assert values(solution) == pytest.approx(np.exp(X), abs=1e-3)
    assert solution.evaluate(lambda u_x, u: u_x / u, x=X) == pytest.approx(1, abs=1e-2)
    assert solution.check(expressions={"flux": "u_x"}).ok
    assert solution.plot(lambda x: np.exp(x)).axes


@pytest.mark.parametrize("stage", [pk.Adam(3), pk.LBFGS(3)], ids=lambda stage: type(stage).__name__)
@pytest.mark.parametrize("family", NETWORKS)
def test_training_agrees_with_the_cpu(device, family, stage):
    problem, model = rod(), NETWORKS[family]()
    solution = solve(problem, model, stage)
    assert is_on_gpu(solution) and all(parameter.is_cpu for parameter in model.parameters())
    assert values(solution) == pytest.approx(values(solve(problem, model, stage, "cpu")), abs=1e-6)


@pytest.mark.parametrize("family", NETWORKS)
def test_gauss_newton_takes_the_steps_of_the_cpu_with_pauses_for_its_rejections(device, family):
    problem, model = rod(), NETWORKS[family]()
    here, on_cpu = (solve(problem, model, pk.GaussNewton(6), where).history["loss"] for where in ("cuda", "cpu"))
    accepted = np.unique(here.round(12))[::-1][-3:]
    assert len(accepted) == 3 and all(np.isclose(loss, on_cpu, rtol=1e-5, atol=1e-12).any() for loss in accepted)


def test_grids_change_in_single_precision(device):
    stages = [pk.Adam(1), pk.RefineGrid(4), pk.AdaptGrid(), pk.GaussNewton(1)]
    solution = solve(
        rod(), HPKM(MLP([1, 3, 1]), KAN([1, 1], 3, smoothness=1e-6)).cuda(), stages, None, dtype=torch.float32
    )
    shares = solution.contributions(x=X)
    assert is_on_gpu(solution) and shares["mlp"]["u"] + shares["kan"]["u"] == pytest.approx(values(solution), abs=1e-4)


def test_an_inverse_problem_with_noise(device):
    t = np.linspace(0, 2, 40)
    readings = {"t": t, "u": np.exp(-1.3 * t) + 0.02 * np.random.default_rng(0).standard_normal(40)}
    terms = [pk.Equation(lambda u, u_t, a: u_t + a * u, points=40), pk.Observations(readings)]
    solution = solve(pk.Problem(pk.Box(t=(0, 2)), "u", terms, {"a": pk.Unknown(1.0)}), MLP([1, 5, 1]))
    rate, (low, high) = solution.unknowns["a"], solution.band("u", t=t)
    assert is_on_gpu(solution) and abs(rate.value - 1.3) < 4 * rate.std < 0.2 and (low < high).all()
    assert solution.plot().axes


def test_time_windows(device):
    terms = [pk.Equation(lambda u, u_t: u_t + u, points=24), pk.Initial(u=1, exact=True)]
    problem, model = pk.Problem(pk.Box(t=(0, 1)), "u", terms), MLP([1, 4, 1])
    solution, on_cpu = (solve(problem, model, pk.GaussNewton(2), place, windows=2) for place in ("cuda", "cpu"))
    assert is_on_gpu(solution) and solution.predict(t=X)["u"] == pytest.approx(on_cpu.predict(t=X)["u"], abs=1e-6)


def test_a_file_opens_on_either_device(device, tmp_path):
    solution = solve(rod(), NETWORKS["hybrid"](), pk.Adam(1))
    solution.save(tmp_path / "u.pk")
    for place in ("cpu", "cuda"):
        loaded = pk.load(tmp_path / "u.pk", problem=rod(), device=place)
        assert is_on_gpu(loaded) == (place == "cuda") and values(loaded) == pytest.approx(values(solution), abs=1e-12)


@pytest.mark.parametrize("place", ["cuda", "cpu"])
def test_a_checkpoint_resumes_on_either_device(device, place, tmp_path):
    problem, model, stages = rod(), MLP([1, 4, 1]), [pk.Adam(2), pk.LBFGS(2), pk.GaussNewton(2)]

    def interrupt(so_far):
        if so_far.status.reason == "running" and len(so_far.history) > 2:
            raise KeyboardInterrupt

    broken = solve(problem, model, stages, checkpoint=tmp_path / "run.pk", callbacks=interrupt)
    resumed = solve(problem, model, stages, place, checkpoint=tmp_path / "run.pk")
    assert broken.status.reason == "interrupted" and is_on_gpu(resumed) == (place == "cuda")
    assert values(resumed) == pytest.approx(values(solve(problem, model, stages)), abs=1e-6)


def test_an_export_runs_on_the_cpu(device, tmp_path):
    solution = solve(rod(), KAN([1, 1], 2), pk.Adam(1))
    solution.export_model(tmp_path / "u.pt2")
    found = torch.export.load(tmp_path / "u.pt2").module()(torch.tensor(X[:, None])).numpy()
    assert is_on_gpu(solution) and found[:, 0] == pytest.approx(values(solution), abs=1e-12)


def test_mps_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match='device="cpu"'):
        solve(rod(), device="mps")


def syncs_of_a_step(device, stage, model):
    stepper = stage.start(objective(rod(), model))
    stepper.step()
    with device.syncs() as syncs:
        stepper.step()
    return syncs


def test_a_gauss_newton_step_waits_at_most_five_times(device):
    assert len(syncs := syncs_of_a_step(device, pk.GaussNewton(), MLP([1, 4, 1]))) <= 5, syncs


@pytest.mark.parametrize("build", [NETWORKS["kan"], uneven_kan, lambda: uneven_kan(sparsity=1e-6, smoothness=1e-6)])
def test_an_adam_step_on_a_kan_never_waits(device, build):
    assert syncs_of_a_step(device, pk.Adam(), build()) == []


def test_splines_beyond_their_grid_repeat_bit_for_bit(device):
    kan, x = KAN([1, 1], 2, 5).double(), torch.linspace(-7, 7, 999, dtype=torch.float64)[:, None]
    on_cpu, first = kan(x), kan.cuda()(x.cuda())
    assert all(torch.equal(kan(x.cuda()), first) for _ in range(5))
    torch.testing.assert_close(first.cpu(), on_cpu)


@pytest.mark.parametrize("build", [NETWORKS["kan"], uneven_kan])
def test_a_kan_that_has_run_can_be_moved_copied_and_trained(device, build):
    kan, x = build().double(), torch.linspace(-1, 1, 5, dtype=torch.float64)[:, None]
    size, expected = len(pickle.dumps(kan.layers[0].splines)), copy.deepcopy(kan)(x)
    for place, dtype in (("cuda", torch.float64), ("cpu", torch.float64), ("cuda", torch.float32)):
        kan.to(place, dtype)
        with torch.inference_mode():
            kan(x.to(place, dtype))
        for own in (kan, copy.deepcopy(kan)):
            (found := own(x.to(place, dtype))).sum().backward()
            torch.testing.assert_close(found.cpu(), expected.to(dtype))
    assert len(pickle.dumps(kan.layers[0].splines)) == size


class Outside:
    """Tensors and a module of the user's, which all live on one device, and functions that use them."""

    def __init__(self, place):
        torch.manual_seed(0)
        self.place, self.law = (
            place,
            nn.Sequential(nn.Linear(1, 3), nn.Tanh(), nn.Linear(3, 1)).to(place, torch.float64),
        )
        self.kan = KAN([1, 1]).to(place, torch.float64)
        self.waves, self.table = (torch.tensor(array, device=place) for array in (np.arange(1.0, 4), 1 + X**2))
        self.scalar = torch.tensor(0.5, dtype=torch.float64, device=place)

    def tensor(self, u, x):
        return u * torch.sin(x[:, None] * self.waves).sum(dim=1)

    def number(self, u, x):
        return self.scalar * u * x

    def module(self, u, x):
        return self.law(u[:, None])[:, 0] + self.kan(u[:, None])[:, 0]

    def lookup(self, u, x):
        return u * self.table[(4 * x).long().clamp(0, 8)]

    def moved(self, u, x):
        return self.law(u[:, None].to(self.place))[:, 0]

    def filled(self, u, x):
        out = torch.zeros(len(u), dtype=u.dtype, device=self.place)
        out[x > 0.5] = u[x > 0.5]
        out += x * u
        return out

    def with_numpy(self, u, x):
        return np.sin(x) * self.law(u[:, None])[:, 0] + u * torch.as_tensor(np.interp(x, X, self.table))

    def source(self, x):
        return self.law(x[:, None])[:, 0] + torch.cos(x[:, None] * self.waves).sum(dim=1)

    def problem(self, name):
        term = getattr(self, name)
        conditions = [
            pk.Dirichlet(u=self.source, on=LINE.face(x=0)),
            pk.Equation(lambda u, x: term(u, x), on=LINE.face(x=1)),
        ]
        return pk.Problem(LINE, "u", [pk.Equation(lambda u, u_xx, x: term(u, x) - u_xx, points=16), *conditions])


def loss_and_gradient(problem, model, place):
    own = objective(problem, model, place)
    gradients = torch.autograd.grad(loss := own.loss(), list(own.parameters()))
    return torch.cat([tensor.detach().cpu().flatten() for tensor in (loss, *gradients)])


@pytest.mark.parametrize("name", ["tensor", "number", "module", "lookup", "moved", "filled", "with_numpy"])
def test_a_residual_may_use_tensors_that_live_anywhere(device, name):
    model, problems = MLP([1, 3, 1]), {home: Outside(home).problem(name) for home in ("cpu", "cuda")}
    expected = loss_and_gradient(problems["cpu"], model, "cpu")
    for home, place in (("cpu", "cuda"), ("cuda", "cuda"), ("cuda", "cpu")):
        torch.testing.assert_close(loss_and_gradient(problems[home], model, place), expected)


@pytest.mark.parametrize(("home", "place"), [("cpu", "cuda"), ("cuda", "cuda"), ("cuda", "cpu")])
def test_an_outside_module_goes_through_a_whole_solve_untouched(device, home, place, tmp_path):
    outside, plain = Outside(home), Outside("cpu")
    problem = outside.problem("moved")
    solution = solve(problem, MLP([1, 5, 1]), pk.GaussNewton(15), place, checkpoint=tmp_path / "run.pk")
    assert values(solution) == pytest.approx(pk.reference.chebyshev(problem, 16).predict(x=X)["u"], abs=1e-2)
    for name in ("tensor", "module", "moved", "source"):
        found, expected = (solution.evaluate(getattr(own, name), x=X) for own in (outside, plain))
        assert found == pytest.approx(expected, abs=1e-12)
    for mine, original in zip(outside.law.parameters(), plain.law.parameters(), strict=True):
        assert mine.device.type == home and mine.grad is None and torch.equal(mine.cpu(), original)


def test_a_file_knows_its_problem_wherever_the_outside_tensors_live(device, tmp_path):
    solution = solve(Outside("cuda").problem("tensor"), MLP([1, 3, 1]), pk.Adam(1))
    solution.save(tmp_path / "u.pk")
    assert values(pk.load(tmp_path / "u.pk", problem=Outside("cpu").problem("tensor"))) == pytest.approx(
        values(solution)
    )


def test_a_condition_may_give_tensors_that_live_anywhere(device):
    def problem(home):
        own = Outside(home)
        terms = [pk.Equation(lambda u_xx: u_xx, points=16), pk.Dirichlet(u=lambda x: x * own.scalar, on=LINE.face(x=0))]
        return pk.Problem(LINE, "u", [*terms, pk.Neumann(u=own.tensor, on=LINE.face(x=1))])

    model = MLP([1, 3, 1])
    expected = loss_and_gradient(problem("cpu"), model, "cpu")
    for home, place in (("cpu", "cuda"), ("cuda", "cuda"), ("cuda", "cpu")):
        torch.testing.assert_close(loss_and_gradient(problem(home), model, place), expected)


@pytest.mark.parametrize("shape", [(), (1,)])
def test_a_predicate_may_use_tensors_that_live_anywhere(device, shape):
    def problem(home):
        middle = torch.full(shape, 0.5, device=home)
        right, left = LINE.boundary.where(lambda x: x > middle), LINE.boundary.where(lambda x: x < middle)
        assert right.contains(X[:, None]).tolist() == (X == 1).tolist()
        terms = [pk.Equation(lambda u_xx: u_xx, points=16), pk.Dirichlet(u=1, on=right), pk.Neumann(u=0, on=left)]
        return pk.Problem(LINE, "u", terms)

    model = MLP([1, 3, 1])
    expected = loss_and_gradient(problem("cpu"), model, "cpu")
    for place in ("cuda", "cpu"):
        torch.testing.assert_close(loss_and_gradient(problem("cuda"), model, place), expected)


def test_a_true_fault_that_mentions_a_device_is_still_raised():
    def residual(u):
        raise RuntimeError("The measuring device is off.")

    with pytest.raises(pk.ProblemError, match="measuring device"):
        rod(residual)


GRID = RegularGridInterpolator((X, X), np.outer(X, X), bounds_error=False, fill_value=None)
INTERPOLATORS = {
    "interp1d": interp1d(X, X**2, fill_value="extrapolate"),
    "CubicSpline": CubicSpline(X, X**2),
    "RegularGridInterpolator": lambda x: GRID((x, x)),
    "stacked": lambda x: GRID(np.stack([x, x], axis=1)),
    "np.interp": lambda x: np.interp(x, X, X**2),
    "as_tensor": lambda x: torch.as_tensor(np.interp(x, X, X**2)),
}


@pytest.mark.parametrize("name", INTERPOLATORS)
def test_a_residual_may_interpolate_a_table(device, name):
    table, model = INTERPOLATORS[name], MLP([1, 3, 1])
    problem = rod(lambda u, u_xx, x: u_xx - table(x) * u + table(x))
    expected = loss_and_gradient(problem, model, "cpu")
    torch.testing.assert_close(loss_and_gradient(problem, model, "cuda"), expected)


def test_an_expression_may_interpolate_a_table(device):
    solution = solve(rod(lambda u_xx, x: u_xx - INTERPOLATORS["CubicSpline"](x)), MLP([1, 3, 1]), pk.GaussNewton(1))
    for table in INTERPOLATORS.values():
        found = solution.evaluate(lambda u, x, table=table: u * table(x), x=X)
        assert found == pytest.approx(values(solution) * X**2)
