"""Counting conditions: along each axis there must be as many as the order of the equations."""

import numpy as np

from pinnkit.geometry.axes import TIME
from pinnkit.geometry.places import Points
from pinnkit.problem.problem import Problem
from pinnkit.training.batch import Batch
from pinnkit.training.model import FieldModel


def missing_condition(problem: Problem, model: FieldModel, rng: np.random.Generator) -> str | None:
    """Where the conditions fall short, if they do. Readings can stand in for them.

    A first-order term in space may need no condition, so it is counted only where readings rule out a sharper test.
    """
    domain, inside = problem.domain, problem.sample(512, rng).coordinates
    for column, label in enumerate(problem.axes.labels):
        orders = [problem.order(field, column) for field in problem.fields]
        needed = sum(order for order in orders if order > 1 or label == TIME)
        needed = needed or int(bool(problem.observations) and orders == [1])
        if not needed or np.isinf(domain.high[column] - domain.low[column]):
            continue
        stated = np.full(len(inside), float(_rows_of_readings(problem, column)))
        for end in (domain.low[column], domain.high[column]):
            ends = np.where(np.arange(domain.axes.width) == column, end, inside)
            for constraint in problem.constraints:
                if constraint.kind not in ("equation", "observation") and constraint.term.weight != 0:
                    stated += constraint.size * constraint.place.contains(ends)
            if _is_singular(problem, model, column, ends, inside):
                stated += needed
        if (stated < needed).mean() > 0.005:
            return (
                f"Along {label} the equations need {needed} conditions, and {(stated < needed).mean():.0%} of the "
                f"domain has only {stated.min():.0f}. Add the missing boundary or initial condition."
            )
    return None


def _rows_of_readings(problem: Problem, column: int) -> int:
    """How many conditions across an axis the readings can replace: none unless they spread along all other axes."""
    count = 0
    for constraint in problem.observations:
        assert constraint.fixed is not None
        distinct = [len(np.unique(values)) for values in constraint.fixed.coordinates.T]
        count += distinct.pop(column) * all(others >= 3 for others in distinct)
    return count


def _is_singular(problem: Problem, model: FieldModel, column: int, ends: np.ndarray, inside: np.ndarray) -> bool:
    """Whether an equation degenerates at an end, as on a polar axis, where staying finite is the condition."""
    for equation in problem.equations:
        at_end, within = (Batch(model, equation, Points.inside(p)).sensitivities()[1] for p in (ends, inside))
        for quantity, (_, slopes) in at_end.items():
            is_leading = quantity.of_field and quantity.order(column) == problem.order(quantity.owner, column) > 0
            if not slopes.isfinite().all():
                return True
            if is_leading and slopes.abs().max() < 1e-9 * within[quantity][1].abs().max():
                return True
    return False
