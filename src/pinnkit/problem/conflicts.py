"""Conditions that cannot both hold."""

from itertools import permutations

import numpy as np

from pinnkit.problem.setting import Setting


def contradiction(problem: Setting) -> str | None:
    """Which two conditions give one quantity different values on the same stretch of a place, if any do."""
    stated = [(c, p.stated, p.target) for c in problem.conditions for p in c.parts if p.stated and p.target]
    for (first, quantity, mine), (second, other, theirs) in permutations(stated, 2):
        if quantity != other or first.place.dimension != second.place.dimension:
            continue
        points = problem.scatter(32, np.random.default_rng(0), first.place)
        shared = points[second.place.contains(points.coordinates) & np.isfinite(points.coordinates).all(axis=1)]
        if len(shared):
            values = np.array([target.at(problem.names, shared) for target in (mine, theirs)])
            if np.ptp(values, axis=0).max() > 1e-3 * np.abs(values).max() > 1e-14:
                return (
                    f"{first.name!r} and {second.name!r} give {quantity.owner} different values in the same place. "
                    "A condition with no on= covers the whole boundary, so give each its own place."
                )
    return None
