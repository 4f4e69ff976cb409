"""Conditions that cannot both hold."""

from itertools import permutations

import numpy as np

from pinnkit.problem.setting import Setting
from pinnkit.sampling import Uniform


def contradiction(problem: Setting) -> str | None:
    """Which two conditions give one quantity different values on the same stretch of a place, if any do."""
    stated = [
        (c, part.stated, part.target)
        for c in problem.constraints
        for part in c.parts
        if c.kind in ("boundary", "initial") and c.term.weight != 0 and part.stated and part.target
    ]
    for (first, quantity, mine), (second, other, theirs) in permutations(stated, 2):
        if quantity != other or first.place.dimension != second.place.dimension:
            continue
        points = problem.sample(32, np.random.default_rng(0), first.place, [Uniform()] * problem.axes.width)
        shared = points[second.place.contains(points.coordinates) & np.isfinite(points.coordinates).all(axis=1)]
        if len(shared):
            values = np.array([target.at(problem.names, shared) for target in (mine, theirs)])
            if np.ptp(values, axis=0).max() > 1e-3 * np.abs(values).max() > 1e-14:
                return (
                    f"{first.name!r} and {second.name!r} give {quantity.owner} different values in the same place. "
                    "A condition with no on= covers the whole boundary, so give each its own place."
                )
    return None
