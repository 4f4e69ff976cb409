"""The weights of the rows on pieces. They decide whether least squares finds the solution or cheats.

Each row first counts by the change of the fields in its piece that would cause it. That alone lets a small force or
flux leak away in every piece, which is cheaper than a poor fit at one singular corner. So the rows that carry a
balance are held strictly: the mean and first moments of every residual over each piece or face. What is then
left of a residual has no far field.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.decomposition import SeamTerm, Spread, has_slopes
from pinnkit.model import Branch
from pinnkit.optim import Entries
from pinnkit.pieces.responses import Group, responses
from pinnkit.problem import Constraint, Problem

# The factor on the strict rows. Bending is so soft that a solid or a plate needs the second.
STRICTNESS, STRICTNESS_WITH_SLOPES = 1e2, 1e3
TIGHTENING = 10.0  # where they still give way. Rounding allows no more


def tiles_of(spread: Spread) -> np.ndarray:
    """Numbers the sets of points that lie in one box and, on a boundary, face the same way."""
    normals = spread.points.normals
    axis = np.abs(normals).argmax(axis=1)
    is_flat = np.abs(normals).max(axis=1) > 1 - 1e-14
    sides = is_flat * (1 + 2 * axis + (normals[np.arange(len(axis)), axis] > 0))
    return np.unique(spread.boxes * (1 + 2 * normals.shape[1]) + sides, return_inverse=True)[1]


def _moments(spread: Spread, tiles: np.ndarray) -> "scipy.sparse.coo_array":
    """Rows that are orthonormal in each tile, and span the constant and the coordinates, times the shares' roots."""
    roots, found, rows, top = np.sqrt(spread.shares), list[np.ndarray](), [], 0
    at = spread.points.coordinates
    first = np.zeros((tiles.max() + 1, at.shape[1]))
    first[tiles] = at
    for values in (np.ones(len(at)), *(at - first[tiles]).T):
        own = roots * values
        before = np.bincount(tiles, own**2)
        for earlier in found:
            own = own - earlier * np.bincount(tiles, earlier * own)[tiles]
        after = np.bincount(tiles, own**2)
        is_new = after > 1e-3 * before + 1e-300
        found.append(np.where(is_new[tiles], own / np.sqrt(after + 1e-300)[tiles], 0))
        rows.append(top + is_new.cumsum()[tiles] - 1)
        top += is_new.sum()
    values, columns = np.concatenate(found), np.tile(np.arange(len(at)), len(found))
    kept = values != 0
    return scipy.sparse.coo_array((values[kept], (np.concatenate(rows)[kept], columns[kept])), shape=(top, len(at)))


def first_strictness(problem: Problem) -> float:
    return STRICTNESS_WITH_SLOPES if any(has_slopes(problem, field) for field in problem.fields) else STRICTNESS


def _is_strict(problem: Problem, constraint: Constraint, component: int) -> bool:
    """Whether a seam's component must hold at every point, and not only in its moments.

    Slopes along a face balance only if the lower half of the derivatives are continuous. That costs accuracy, so
    fields without them go without.
    """
    stated = constraint.parts[component].stated if isinstance(constraint.term, SeamTerm) else None
    if stated is None or constraint.shift is None or not has_slopes(problem, stated.owner):
        return False
    return 2 * stated.order() < problem.order(stated.owner, int(constraint.shift.argmax()))


def mixing(
    problem: Problem,
    groups: Sequence[Group],
    by_group: Sequence[list[Entries]],
    networks: dict[int, Branch],
    strictness: float,
) -> tuple["scipy.sparse.csc_array", np.ndarray, dict[int, np.ndarray]]:
    """The matrix that makes weighted rows of raw ones, with the moments last; which of them are strict; and the units.

    `networks` and the units are keyed by their first column.
    """
    height = groups[-1].rows.stop
    squares, units = responses(problem, groups, by_group, networks)
    weights, extra, strict = [], [], []
    for group in groups:
        constraint, shares, tiles = group.constraint, group.spread.shares, tiles_of(group.spread)
        masses, has_moments = np.bincount(tiles, shares)[tiles], not constraint.readings
        moments = _moments(group.spread, tiles) if has_moments else None
        for component, own in enumerate(squares[group.rows].reshape(constraint.size, -1)):
            # An equation holds as firmly in a piece that its place barely fills, and a condition by the share it has.
            means = np.bincount(tiles, shares * own)[tiles] / (1 if constraint.kind == "equation" else masses)
            weight = np.sqrt(shares * (constraint.term.weight or 1) / np.where(means > 0, means, np.inf))
            strict.append(np.full(len(weight), _is_strict(problem, constraint, component)))
            if strict[-1][0]:
                weight *= strictness
            elif moments is not None:
                start = group.rows.start + component * len(shares)
                at = moments.row, start + moments.col
                values = strictness * moments.data * weight[moments.col]
                extra.append(scipy.sparse.coo_array((values, at), shape=(moments.shape[0], height)))
            weights.append(weight)
    diagonal = scipy.sparse.coo_array((np.concatenate(weights), 2 * [np.arange(height)]), shape=(height, height))
    matrix = scipy.sparse.vstack([diagonal, *extra], format="csc")
    return matrix, np.concatenate([*strict, np.ones(matrix.shape[0] - height, dtype=bool)]), units
