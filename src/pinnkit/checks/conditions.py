"""Counting conditions: along each axis there must be as many as the order of the equations."""

import numpy as np

from pinnkit.geometry import TIME, Box, Points
from pinnkit.model import FieldModel
from pinnkit.objective import Batch
from pinnkit.problem import Problem


def missing_condition(problem: Problem, model: FieldModel, rng: np.random.Generator) -> str | None:
    """Where the conditions fall short, if they do. Readings can stand in for them.

    A first-order term in space may need no condition, so it is counted only where readings rule out a sharper test.
    """
    if problem.supports or any(field.transform for field in problem.fields.values()):
        return None  # interfaces and transforms hold conditions that cannot be counted along lines
    domain, inside = problem.domain, problem.sample(min(512, 4096 // problem.axes.width), rng).coordinates
    rim = inside[:0]
    if not isinstance(domain, Box):  # lines from next to the boundary find a small hole that others pass by
        edge = problem.sample(512, rng, domain.boundary)
        rim, beside = edge.coordinates, edge.coordinates - 8 * domain.margin * edge.normals
        inside = np.concatenate([inside, beside[domain.covers(beside)]])
    for column, label in enumerate(problem.axes.labels):
        orders = [problem.order(field, column) for field in problem.fields]
        needed = sum(order for order in orders if order > 1 or label == TIME)
        needed = needed or int(bool(problem.observations) and orders == [1])
        endless = np.isinf(domain.high[column] - domain.low[column])
        if not needed or column in problem.axes.parameter_columns or (endless and (label == TIME or not len(rim))):
            continue
        stated = np.full(len(inside), float(_rows_of_readings(problem, column)))
        walls = []
        for end in (domain.low[column], domain.high[column]):
            ends = _line_ends(problem, inside, column, end, rim)
            finite = np.isfinite(ends[:, column])
            stated[~finite] += needed / 2  # levelling off stands in for an end's share
            stated[finite] += _conditions_at(problem, ends[finite], column)
            walls.append((ends, finite & (ends[:, column] == end)))
        for ends, flat in walls:
            if (stated[flat] < needed).any() and _is_singular(problem, model, column, ends[flat], inside):
                stated[flat] += needed
        if (stated < needed).mean() > 0.005:
            return (
                f"Along {label} the equations need {needed} condition{'s' * (needed > 1)}, and "
                f"{(stated < needed).mean():.0%} of the domain has only {stated.min():.0f}. "
                "Add the missing boundary or initial condition."
            )
    return None


def _line_ends(problem: Problem, starts: np.ndarray, column: int, end: float, rim: np.ndarray) -> np.ndarray:
    """Where lines from `starts` along a column first leave the domain, going towards `end`."""
    domain, along = problem.domain, np.arange(problem.axes.width) == column
    if isinstance(domain, Box):
        return np.where(along, end, starts)
    origin = starts[:, column]
    last = end if np.isfinite(end) else origin + np.sign(end) * 20 * problem.spread[column]
    fractions = np.union1d(np.geomspace(1e-7, 0.02, 16), np.linspace(0, 1 - 1e-9, 96))
    steps = origin + fractions[:, None] * (last - origin)
    outside = np.array([~domain.covers(np.where(along, step[:, None], starts)) for step in steps])
    first, rows = outside.argmax(axis=0), np.arange(len(starts))
    near, far = steps[np.maximum(first - 1, 0), rows], steps[first, rows]
    for _ in range(45):
        middle = (near + far) / 2
        covered = domain.covers(np.where(along, middle[:, None], starts))
        near, far = np.where(covered, middle, near), np.where(covered, far, middle)
    # A flat wall gets its exact coordinate, for predicates such as x == 0.5.
    walls = np.append(rim[:, column], end)
    wall = walls[np.abs(near[:, None] - walls).argmin(axis=1)]
    near = np.where(np.abs(wall - near) <= domain.rounding_step[column], wall, near)
    return np.where(along, np.where(outside.any(axis=0), near, end)[:, None], starts)


def _conditions_at(problem: Problem, ends: np.ndarray, column: int) -> np.ndarray:
    """How many conditions hold at each point. A periodic one is shared between its two faces."""
    count = np.zeros(len(ends))
    for constraint in problem.constraints:
        if constraint.kind in ("equation", "observation", "integral") or constraint.term.weight == 0:
            continue
        if constraint.shift is None:
            count += constraint.size * constraint.place.contains(ends)
        elif constraint.shift[column]:
            on_faces = constraint.place.contains(ends) | constraint.place.contains(ends - constraint.shift)
            count += constraint.size / 2 * on_faces
    return count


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
