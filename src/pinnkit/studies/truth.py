"""Measuring fields against exact ones."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pinnkit.geometry import unknown_name
from pinnkit.problem import Setting
from pinnkit.problems.case import Case

Exact = Callable[..., Any] | Mapping[str, Callable[..., Any]] | Case


def unseen_points(problem: Setting, case: object) -> np.ndarray:
    """Random points from a stream that training does not use, in the window of `case` if it has one."""
    window = case.window if isinstance(case, Case) else None
    return problem.scatter(10_000, np.random.default_rng([20_270_103, 1]), window).coordinates


def exact_values(problem: Setting, exact: Exact, points: np.ndarray) -> dict[str, np.ndarray]:
    """Each exact field at `(N, columns)` points. A lone function stands for the first field."""
    exact = exact.exact if isinstance(exact, Case) else exact
    values = {}
    for field, function in (exact if isinstance(exact, Mapping) else {next(iter(problem.fields)): exact}).items():
        if field not in problem.fields:
            raise ValueError(f"exact: {unknown_name(field, problem.fields, 'field')}")
        values[field] = problem.exact_at(function, points)
    return values


def relative_error(found: Mapping[str, np.ndarray], truth: Mapping[str, np.ndarray]) -> float:
    """The largest relative L2 error among the fields of `truth`."""
    return float(np.max([np.linalg.norm(found[f] - truth[f]) / (np.linalg.norm(truth[f]) or 1) for f in truth]))
