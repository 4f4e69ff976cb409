"""The error of a solution in time windows: each one's own, and what the earlier ones hand on to it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from pinnkit.checks.error_equation import Correction, ErrorEquation
from pinnkit.geometry import Points
from pinnkit.model import Model, Window
from pinnkit.problem import Bound, Constraint, Part, Problem


def corrections_by_window(
    problem: Problem, model: Model, rng: np.random.Generator, richness: float
) -> Iterator[Correction]:
    previous, earlier = None, None
    spreads = {field: 0.1 * float(b.scale[i]) for b in model.windows[0].branches for i, field in enumerate(b.fields)}
    for own, (start, stop) in zip(model.windows, pairwise(model.edges), strict=True):
        window = Window(problem, start, stop, previous, spreads).problem
        if earlier is not None:
            window.constraints = tuple(_corrected(problem, c, earlier) for c in window.constraints)
        correction = ErrorEquation(window, own, rng, richness).correction()
        if earlier is not None:  # what an earlier window hides stays in the later ones
            hidden = {field: max(size, earlier.hidden[field]) for field, size in correction.hidden.items()}
            correction = replace(correction, hidden=hidden)
        previous, earlier = own, correction
        yield correction


def _target(problem: Problem, part: Part, earlier: Correction, **coordinates: np.ndarray) -> np.ndarray:
    assert part.target is not None
    error = earlier.at(part.expressions[0], Points.inside(problem.axes.join(coordinates)[0]))[:, 0]
    return part.target.function(**coordinates).cpu().numpy() - error


def _corrected(problem: Problem, constraint: Constraint, earlier: Correction) -> Constraint:
    """A window starts from the values of the one before. The truth is those less their error."""
    if constraint.kind != "initial":
        return constraint
    parts = [
        replace(part, target=Bound(partial(_target, problem, part, earlier), part.target.arguments))
        for part in constraint.parts
        if part.target
    ]
    return replace(constraint, parts=parts)
