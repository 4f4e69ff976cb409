"""The network against the classical solvers, at equal accuracy or equal time."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pinnkit import reference
from pinnkit.problem import Problem
from pinnkit.reference.levels import level_size
from pinnkit.solution import Solution, solve
from pinnkit.studies.architectures import active_parameters
from pinnkit.studies.table import Table
from pinnkit.studies.truth import Exact, exact_values, relative_error

_POINTS = 10_000
_MOST_LEVELS = 12


def compare(
    problem: Problem,
    exact: Exact | None = None,
    *,
    seconds: float = 10.0,
    tolerances: Sequence[float] = (1e-2, 1e-4, 1e-6, 1e-8),
    **options: Any,
) -> Table:
    """Error against time for each method that can take the problem, with set-up and training counted.

    The network is trained afresh to each of the `tolerances`, and grids are refined, for up to about `seconds`
    a run. A problem with readings is fitted by `reference.invert` instead. Without `exact` fields, errors are
    measured from the best classical solution or, where there is none, estimated by `check`. Other options go
    to `solve`.
    """
    points = problem.sample(_POINTS, np.random.default_rng(1)).coordinates
    coordinates, table = problem.axes.split(points), Table()
    truth, floor = _truth(problem, exact, points, seconds)

    def add(method: str, result: Any) -> float:
        before = time.perf_counter()
        found = result.predict(**coordinates)
        evaluation = 1e6 * (time.perf_counter() - before) / _POINTS
        errors = [relative_error(found, truth)] if truth else []
        if isinstance(result, Solution):
            size = f"{active_parameters(result.model)} parameters"
            errors = errors or list(result.check(classical_seconds=0).error.values())
        else:
            size = " × ".join(map(str, result.grid.shape)) + " nodes"
        error = max(*errors, floor) if errors else math.nan
        row = {"method": method, "size": size, "seconds": result.seconds, "error": float(error)}
        table.append(row | {"µs per new point": evaluation})
        return error

    options.setdefault("progress", False)
    for tolerance in tolerances:
        solution = solve(problem, seconds=seconds, tolerance=tolerance, **options)
        add("PINN", solution)
        if solution.status.reason != "converged":
            break
    if problem.observations:
        with suppress(reference.OutOfReach):
            add("classical fit", reference.invert(problem))
        return table
    for solver in (reference.chebyshev, reference.finite_differences, reference.crank_nicolson) if truth else ():
        for result in _refinements(problem, solver, seconds):
            if add(result.method, result) <= max(floor, 1e-13):
                break
    return table


def _truth(problem: Problem, exact: Any, points: np.ndarray, seconds: float) -> tuple[dict[str, np.ndarray], float]:
    """The fields to measure against, and their own error."""
    if exact is not None:
        return exact_values(problem, exact, points), 0
    try:
        best = reference.converged(problem, tolerance=1e-12, seconds=2 * seconds)
    except reference.OutOfReach:
        return {}, 0.0
    error = max(best.error.values())
    return (best.predict(**problem.axes.split(points)) if error < 1 else {}), error


def _refinements(problem: Problem, solver: Callable[..., reference.GridSolution], seconds: float) -> Iterator[Any]:
    """Results on finer and finer grids, until the next would take too long. None if the solver refuses."""
    for level in range(_MOST_LEVELS if problem.axes.width <= 3 else 0):
        n, steps = level_size(solver.__name__, problem.axes.width, level)
        before = time.perf_counter()
        try:
            result = solver(problem, n) if steps is None else solver(problem, n, steps)
        except reference.NotConverged:  # a grid too coarse for Newton's method; a finer one may do
            result = None
        except reference.OutOfReach:
            return
        spent = time.perf_counter() - before
        if result is not None:
            yield result
        if spent > seconds / 5:
            return
