"""The error of a solution in time windows: each one's own, and what the earlier ones hand on to it."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from pinnkit.checks.error_equation import Correction, solve_error_equation
from pinnkit.problem.binding import Bound
from pinnkit.problem.constraints import Constraint, Part
from pinnkit.problem.problem import Problem
from pinnkit.training.windows import Marched, Window


def solve_by_windows(problem: Problem, model: Marched, rng: np.random.Generator) -> Correction:
    corrections: dict[object, Correction] = {}
    previous = None
    spreads = {field: 0.1 * float(b.scale[i]) for b in model.windows[0].branches for i, field in enumerate(b.fields)}
    for own, (start, stop) in zip(model.windows, pairwise(model.edges), strict=True):
        window = Window(problem, start, stop, previous, spreads)
        if previous is not None:
            window.constraints = tuple(_corrected(problem, c, corrections[previous]) for c in window.constraints)
        corrections[own], previous = solve_error_equation(window, own, rng), own

    def error(expression: Bound, points: np.ndarray) -> np.ndarray:
        values = np.full(len(points), np.nan)
        for own, rows in model.pieces(points):
            values[rows] = corrections[own].error(expression, points[rows])
        return values

    each = corrections.values()
    return Correction(error, max(c.unexplained for c in each), max(c.amplification for c in each))


def _corrected(problem: Problem, constraint: Constraint, earlier: Correction) -> Constraint:
    """A window starts from the values of the one before. The truth is those less their error."""

    def target(part: Part, **coordinates: np.ndarray) -> np.ndarray:
        assert part.target is not None
        error = earlier.error(part.expressions[0], problem.axes.join(coordinates)[0])
        return part.target.function(**coordinates).cpu().numpy() - error

    if constraint.kind != "initial":
        return constraint
    parts = [replace(p, target=Bound(partial(target, p), p.target.arguments)) for p in constraint.parts if p.target]
    return replace(constraint, parts=parts)
