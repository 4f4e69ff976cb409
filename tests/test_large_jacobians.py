"""The streamed and layered Jacobians, and the compiled step, against the dense and direct ones."""

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.objective import linearisation
from pinnkit.optim import solvers
from pinnkit.optim.compiled import Compiler
from pinnkit.optim.jacobian import BlockJacobian
from pinnkit.optim.layered import LayeredJacobian


def objective(model, points):
    def system(u, v, lap_u, v_x, a):
        return lap_u + a * u * v, v_x - u

    terms = [pk.Equation(system, points=points), pk.Dirichlet(u=1, v=lambda x: x, points=20), pk.Mean("u", 2)]
    problem = pk.Problem(pk.Box(x=(0, 1), y=(0, 1)), ["u", "v"], terms, {"a": pk.Unknown(2.0)})
    return pk.Objective(problem, model.double())


def assert_same_steps(objective, kind):
    residual, jacobian = objective.linearise()
    dense = linearisation.held(objective.system)[1].dense()
    damping = 1e-6 * float(dense.square().sum())
    left, values, right = torch.linalg.svd(dense, full_matrices=False)
    expected = -right.T @ (values / (values**2 + damping) * (left.T @ residual))
    assert type(jacobian) is kind and float(jacobian.trace) == pytest.approx(1e6 * damping)
    for solve in (solvers.normal_equations(jacobian, damping), solvers.most_accurate(jacobian, damping)):
        torch.testing.assert_close(solve(residual), expected, rtol=1e-7, atol=1e-8)
    torch.testing.assert_close(jacobian.times(expected), dense @ expected)


def test_a_tall_jacobian_is_streamed(monkeypatch):
    monkeypatch.setattr(linearisation, "MOST_HELD_BYTES", 1000)
    monkeypatch.setattr(linearisation, "_BAND_ENTRIES", 100_000)
    own = objective(pk.nn.MLP([2, 6, 2]), 9000)
    assert_same_steps(own, BlockJacobian)
    sizes = [block.numel() for band in own.linearise()[1].bands for block in band.blocks.values()]
    assert len(sizes) > 8 and max(sizes) <= 100_000


def test_a_wide_jacobian_is_kept_by_layers():
    model = pk.nn.HPKM(pk.nn.MLP([2, 80, 80, 2]), pk.nn.KAN([2, 2, 2]), learn_xi=True)
    assert_same_steps(objective(model, 30), LayeredJacobian)


def test_gauss_newton_trains_twenty_thousand_parameters():
    terms = [pk.Equation(lambda u, u_xx: u_xx + 4 * u, points=60), pk.Dirichlet(u=lambda x: np.sin(2 * x))]
    model = pk.nn.MLP([1, 140, 140, 1])
    solution = pk.solve(pk.Problem(pk.Box(x=(0, 1)), ["u"], terms), model, pk.GaussNewton(20), progress=False)
    x = np.linspace(0, 1, 33)
    assert solution.predict(x=x)["u"] == pytest.approx(np.sin(2 * x), abs=1e-5)


def small():
    return pk.Objective(pk.problems.sine_poisson().problem, pk.nn.MLP([1, 4, 1]).double(), rows=50)


def test_a_compiled_step_matches_and_survives_resampling():
    own, compiler = small(), Compiler()
    for _ in range(3):
        torch.testing.assert_close(own.differentiate(compiler), own.differentiate())
        own.resample()
    assert compiler.is_in_use and len(compiler._graphs) == 1


def test_without_a_cpp_compiler_the_step_runs_directly(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    own, compiler = pk.Objective(small().problem, pk.nn.MLP([1, 5, 1]), rows=50), Compiler()
    with torch._inductor.config.patch({"cpp.cxx": (str(tmp_path / "missing"),)}):
        torch.testing.assert_close(own.differentiate(compiler), own.differentiate())
    assert not compiler.is_in_use
