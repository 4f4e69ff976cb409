"""Sweeps over ξ, and what is measured on their solutions."""

import math

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.studies.run import Run

SMALL = ([1, 5, 1], [1, 1])


def exact(x):
    return np.sin(2 * np.pi * x)


def wave(amplitude=1.0):
    equation = pk.Equation(lambda u_x, x: u_x - amplitude * 2 * math.pi * torch.cos(2 * math.pi * x), points=40)
    return pk.Problem(pk.Box(x=(0, 1)), "u", [equation, pk.Dirichlet(u=0)])


def sweep(problem=None, architectures=SMALL, **options):
    options = {"xi": (0, 0.5, "learned"), "stages": pk.GaussNewton(10), "exact": exact, "progress": False} | options
    return pk.studies.sweep(problem or wave(), architectures, **options)


def timeless(table):
    return [{name: value for name, value in row.items() if name != "seconds"} for row in table]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def table(folder):
    return sweep(seeds=(0, 1), folder=folder)


def test_the_table_has_a_row_for_each_run_and_gives_its_solution(table):
    assert [(row["xi"], row["seed"]) for row in table] == [(xi, seed) for xi in (0, 0.5, "learned") for seed in (0, 1)]
    assert [row["parameters"] for row in table.summary()] == [16, 27, 28]
    assert table.best["error"] == min(row["error"] for row in table) < 1e-2
    solution, x = table.solution(), np.linspace(0, 1, 2001)
    error = np.linalg.norm(solution.predict(x=x)["u"] - exact(x)) / np.linalg.norm(exact(x))
    assert error == pytest.approx(table.best["error"], rel=0.1)
    assert solution.review.score == table.best["residual"] and table.history()["loss"][-1] == table.best["loss"]
    assert solution.check(seeds=1, classical_seconds=0).error["u"] == pytest.approx(error, rel=1)


def test_a_learned_xi_moves_and_is_reported(table):
    row = table[-1]
    assert row["learned xi"] == table.solution(row).network.xi != 0.5


def test_workers_give_the_same_rows(table):
    from joblib.externals.loky import get_reusable_executor

    assert timeless(sweep(xi=(0, 0.5), seeds=(0, 1), workers=2)) == timeless(table[:4])
    get_reusable_executor().shutdown()


def test_a_folder_holds_solutions_and_only_missing_runs_are_trained(table, folder, monkeypatch):
    (path,) = folder.glob("*xi0.5-seed1.pk")
    assert pk.load(path).predict(x=0.3) == table.solution(xi=0.5, seed=1).predict(x=0.3)
    path.unlink()
    trained, train = [], Run.train
    monkeypatch.setattr(Run, "train", lambda run, points: trained.append((run.xi, run.seed)) or train(run, points))
    again = sweep(seeds=(0, 1), folder=folder)
    assert trained == [(0.5, 1)] and timeless(again) == timeless(table)
    assert again.solution(xi=0, seed=1).history == table.solution(xi=0, seed=1).history


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"stages": pk.GaussNewton(11)}, "settings"),
        ({"seconds": 100}, "time limit"),
        ({"problem": wave(1.001)}, "problem"),
        ({"architectures": ([1, 6, 1], [1, 1])}, "architecture"),
    ],
)
def test_a_folder_of_other_runs_is_refused(table, folder, change, part):
    with pytest.raises(ValueError, match=f"differs from this one in its {part}"):
        sweep(xi=0.5, folder=folder, **change)


def test_without_a_truth_the_residual_chooses(table, folder):
    blind = sweep(seeds=(0, 1), folder=folder, exact=None)
    assert blind.measure == "residual" and "error" not in blind[0]
    assert blind.best["residual"] == min(row["residual"] for row in table)


def test_noise_in_the_inputs_costs_what_the_slope_says(table):
    rows = pk.studies.input_noise({"best": table.solution()}, exact, levels=(0, 0.01))
    errors = {(row["network"], row["noise"]): row["error"] for row in rows}
    assert errors["best", 0] == pytest.approx(table.best["error"]) and errors["exact", 0] == 0
    assert [errors["best", 0.01], errors["exact", 0.01]] == pytest.approx([0.02 * math.pi] * 2, rel=0.05)


def test_the_spectrum_shows_a_wave_that_the_fit_lacks(table):
    rows = pk.studies.spectrum(table.solution(), lambda x: exact(x) + 0.25 * exact(5 * x))
    for frequency, amplitudes in ((1, [1, 1, 0]), (3, [0, 0, 0]), (5, [0, 0.25, 0.25])):
        assert list(rows[frequency].values()) == pytest.approx([frequency, *amplitudes], abs=0.01)
