"""Counting conditions: along each axis there must be as many as the order of the equations."""

import numpy as np

from pinnkit.geometry.axes import TIME
from pinnkit.geometry.places import Points
from pinnkit.problem.problem import Problem
from pinnkit.training.batch import Batch
from pinnkit.training.model import FieldModel


def missing_condition(problem: Problem, model: FieldModel, rng: np.random.Generator) -> str | None:
    """A description of where the conditions fall short, if they do. First-order space terms are not counted."""
    domain, inside = problem.domain, problem.sample(512, rng).coordinates
    for column, label in enumerate(problem.axes.labels):
        orders = [problem.order(field, column) for field in problem.fields]
        needed = sum(order for order in orders if order > 1 or label == TIME)
        if not needed or np.isinf(domain.high[column] - domain.low[column]):
            continue
        stated = np.zeros(len(inside))
        for end in (domain.low[column], domain.high[column]):
            ends = np.where(np.arange(domain.axes.width) == column, end, inside)
            for constraint in problem.constraints:
                if constraint.kind != "equation":
                    stated += constraint.size * constraint.place.contains(ends)
            if _is_singular(problem, model, column, ends, inside):
                stated += needed
        if (stated < needed).mean() > 0.005:
            return (
                f"Along {label} the equations need {needed} conditions, and {(stated < needed).mean():.0%} of the "
                f"domain has only {stated.min():.0f}. Add the missing boundary or initial condition."
            )
    return None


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
