"""Time limits, on a clock that counts work."""

import inspect
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.linalg import lapack

import pinnkit as pk
from pinnkit.reference import NotConverged, chebyshev, converged, refinement
from pinnkit.reference.system import System


@pytest.fixture
def clock(monkeypatch):
    """Residuals take a millisecond, and a dense factorisation runs at 1e10 operations a second."""
    clock = SimpleNamespace(now=0.0, largest=0)
    residuals, factor = System.residuals, lapack.dgetrf

    def timed_residuals(system, state):
        clock.now += 1e-3
        return residuals(system, state)

    def timed_factor(matrix, **options):
        clock.now += 2 / 3 * len(matrix) ** 3 / 1e10
        clock.largest = max(clock.largest, len(matrix))
        return factor(matrix, **options)

    monkeypatch.setattr(System, "residuals", timed_residuals)
    monkeypatch.setattr(lapack, "dgetrf", timed_factor)
    monkeypatch.setattr(refinement, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


def decay_chain(count, *, diffuses=False):
    """Each species decays into the next, so species k is tᵏ e⁻ᵗ / k! without diffusion."""
    fields = [f"c{k}" for k in range(count)]

    def equations(**q):
        return tuple(
            q[f"{c}_t"] + q[c] - (q[fields[k - 1]] if k else 0) - q.get(f"{c}_xx", 0) for k, c in enumerate(fields)
        )

    names = [c + suffix for c in fields for suffix in ("", "_t", "_xx")[: 2 + diffuses]]
    equations.__signature__ = inspect.Signature([inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY) for n in names])
    terms = [pk.Equation(equations), pk.Initial(**{c: float(c == "c0") for c in fields})]
    if diffuses:
        return pk.Problem(pk.Box(x=(0, 1), t=(0, 1)), fields, [*terms, pk.Neumann(**dict.fromkeys(fields, 0))])
    return pk.Problem(pk.Box(t=(0, 5)), fields, terms)


@pytest.mark.parametrize("seconds", [0.6, 1.5])
def test_the_limit_holds_where_newton_struggles(clock, seconds):
    def shallow_water(h, u, h_t, u_t, h_x, u_x):
        return h_t + h_x * u + h * u_x, h_t * u + h * u_t + h_x * u**2 + 2 * h * u * u_x + 0.00981 * h * h_x

    terms = [pk.Equation(shallow_water), pk.Initial(h=lambda x: 1 + 4.0 * (x < 5), u=0), pk.Dirichlet(u=0)]
    result = converged(pk.Problem(pk.Box(x=(0, 10), t=(0, 6)), ["h", "u"], terms), seconds=seconds)
    assert clock.now < seconds + 0.01
    assert result.error["h"] > 0.01


@pytest.mark.parametrize(("k", "tolerance", "method"), [(12, 1e-10, "chebyshev"), (3000, 1e-3, "finite_differences")])
def test_the_method_is_picked_by_trial(clock, k, tolerance, method):
    terms = [pk.Equation(lambda x, u_xx: u_xx + k**2 * torch.sin(k * x)), pk.Dirichlet(u=lambda x: np.sin(k * x))]
    result, x = converged(pk.Problem(pk.Box(x=(0, 1)), terms=terms), tolerance), np.linspace(0, 1, 101)
    assert result.method.startswith(method)
    assert result.predict(x=x)["u"] == pytest.approx(np.sin(k * x), abs=10 * tolerance)


def test_a_march_that_cannot_finish_is_abandoned_early(clock):
    equation = pk.Equation(lambda t, u_t: u_t - torch.cos(t))
    statement = refinement.Statement.forward(pk.Problem(pk.Box(t=(0, 1)), terms=[equation, pk.Initial(u=0)]))
    march = next(ladder for ladder in refinement._ladders(statement) if ladder.method == "crank_nicolson")
    march.climb(refinement.Deadline(lambda: clock.now, 0.03))
    assert march.best is None
    assert clock.now < 0.015


def test_a_first_grid_that_cannot_finish_is_not_started(clock):
    converged(decay_chain(30, diffuses=True), tolerance=1e-2, seconds=0.5)
    assert clock.now <= 0.5
    assert clock.largest == 0


def test_no_grid_in_the_time_is_a_refusal(clock):
    terms = [pk.Equation(lambda u, u_xx: u_xx + 10 * torch.exp(u)), pk.Dirichlet(u=0)]
    with pytest.raises(NotConverged):
        converged(pk.Problem(pk.Box(x=(0, 1)), terms=terms), seconds=0.6)
    assert clock.now < 0.61


def test_many_equations_take_no_more_backward_passes_than_few(monkeypatch):
    passes, grad = [], torch.autograd.grad
    monkeypatch.setattr(torch.autograd, "grad", lambda *given, **options: passes.append(1) or grad(*given, **options))

    def count(problem):
        passes.clear()
        assert chebyshev(problem, 20).predict(t=2)["c3"] == pytest.approx(8 / 6 * np.exp(-2))
        return len(passes)

    assert count(decay_chain(40)) == count(decay_chain(4))
