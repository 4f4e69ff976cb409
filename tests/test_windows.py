"""Long and sensitive evolutions, solved in time windows."""

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.strategy import Network, TimeWindows, Widen


def oscillator(end):
    return pk.Problem(pk.Box(t=(0, end)), ["y"], [pk.Equation(lambda y, y_tt: y_tt / 2 + y), pk.Initial(y=1, y_t=0)])


def error(solution, end):
    t = np.linspace(0, end, 2001)
    return np.linalg.norm(solution.predict(t=t)["y"] - np.cos(2**0.5 * t)) / np.linalg.norm(np.cos(2**0.5 * t))


def among(*networks):
    """The default search with fewer designs to try."""
    return pk.Strategy(candidates=[*networks, Widen, TimeWindows])


def test_a_long_oscillation_does_not_collapse_to_zero():
    solution = pk.solve(oscillator(300), strategy=among(Network(("sine",), 8.0, 80)), tolerance=1e-3, progress=False)
    assert solution.converged and len(solution.windows) > 1 and error(solution, 300) < 1e-3


def test_a_forced_oscillator_follows_its_sensitive_path():
    def forced(y, y_t, y_tt, t):
        return y_tt + 0.2 * (y**2 - 1) * y_t - y + y**3 - 0.53 * torch.cos(t)

    problem = pk.Problem(pk.Box(t=(0, 25)), ["y"], [pk.Equation(forced), pk.Initial(y=0.1, y_t=-0.2)])
    strategy = among(Network(("sine", "tanh"), 2.0, 250))
    found = pk.solve(problem, strategy=strategy, tolerance=1e-4, progress=False).predict(t=[10, 25])["y"]
    assert found == pytest.approx([-0.125676, 0.840756], rel=1e-3)


def test_a_coupled_system_that_amplifies_errors():
    def coupled(u, v, u_tt, v_tt, t):
        return u_tt + 600 * u * v + 250 * t, v_tt - 300 * (u**2 - v**2) - 250 * t

    problem = pk.Problem(
        pk.Box(t=(0, 1)), ["u", "v"], [pk.Equation(coupled), pk.Initial(u=0, v=0, u_t=9.259, v_t=9.259)]
    )
    strategy = pk.Strategy([TimeWindows()], among(Network(("sine", "tanh"), 2.0, 150)).candidates)
    found = pk.solve(problem, strategy=strategy, tolerance=1e-4, progress=False).predict(t=1)
    assert [found["u"], found["v"]] == pytest.approx([0.816962, -2.138239], rel=1e-3)


def test_check_carries_the_error_from_window_to_window():
    def growth(start):
        return pk.Problem(pk.Box(t=(0, 3)), ["y"], [pk.Equation(lambda y, y_t: y_t - 3 * y), pk.Initial(y=start)])

    # Only the first window misses a term, and the last one holds nearly all of the error.
    spoilt = pk.solve(growth(1.001), windows=3, tolerance=1e-7, progress=False)
    y = np.exp(3 * np.linspace(0, 3, 10_001))
    judged = pk.solve(growth(1), spoilt.model, pk.Adam(0), progress=False)
    assert judged.check(classical_seconds=0).error["y"] == pytest.approx(
        1e-3 * np.sqrt(np.mean(y**2)) / y.std(), rel=0.05
    )


def test_stated_windows_join_and_the_module_agrees_with_predict():
    solution = pk.solve(oscillator(9), pk.nn.MLP([1, 12, 1], "sine"), pk.GaussNewton(20), windows=3, progress=False)
    t = torch.linspace(0, 9, 50, dtype=torch.float64)
    assert solution.windows == [(0, 3), (3, 6), (6, 9)] and error(solution, 9) < 1e-4
    assert solution.model(t[:, None])[:, 0].detach().numpy() == pytest.approx(solution.predict(t=t)["y"], abs=1e-14)


def test_windows_that_stop_short_say_so_and_predict_nan():
    def stop(solution):
        return len(solution.windows) == 2

    solution = pk.solve(oscillator(9), windows=3, tolerance=1e-4, callbacks=[stop], progress=False)
    assert not solution.converged and "t = 6" in solution.status and not solution.check(classical_seconds=0).ok
    assert np.isnan(solution.predict(t=[5, 7])["y"]).tolist() == [False, True]


def test_a_problem_that_links_times_cannot_be_cut():
    problem = pk.Problem(pk.Box(t=(0, 1)), ["y"], [pk.Equation(lambda y, y_t: y_t + y - 1), pk.Periodic("t")])
    with pytest.raises(ValueError, match="links times"):
        pk.solve(problem, windows=2)
