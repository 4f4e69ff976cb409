"""Seams: where two pieces meet, a field and its derivatives across the face agree, below the equations' order."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from pinnkit.decomposition.networks import pieced_branches, pieces_of
from pinnkit.decomposition.points import Spread, gauss_grid, in_blocks, pool
from pinnkit.decomposition.tiling import Tiling
from pinnkit.geometry import TIME, Points
from pinnkit.model import Branch, FieldModel
from pinnkit.nn import Partition
from pinnkit.nn.sine_layer import harmonics
from pinnkit.problem import Bound, Constraint, Part, Problem, Quantity, Term, identity
from pinnkit.sampling import Sobol

_POOL = 6  # candidates for each point that is chosen on a face
_MOST_ASPECT = 4.5
_DEGREES = (0, 0, 23, 7, 4)  # by the number of axes: how finely the seams of trained networks are sampled


@dataclass(eq=False)
class SeamTerm(Term):
    """The term of the constraints that `solve` adds between pieces."""


def has_slopes(problem: Problem, field: str) -> bool:
    """With mixed or high derivatives, as in a solid or a plate, the force across a face also has slopes along it."""
    used = [q for equation in problem.equations for q in equation.quantities if q.owner == field]
    return any(q.order() > 2 or (q.kind == "derivative" and len(set(q.columns)) > 1) for q in used)


def _leja(unit: np.ndarray, kept: np.ndarray, degree: int) -> np.ndarray:
    """For each face, which of the `kept` points best pin down a polynomial: the pivots of Gaussian elimination."""
    orders = harmonics(unit.shape[1], degree)
    basis = np.cos(orders * np.arccos(2 * unit[:, None] - 1)).prod(axis=2)
    matrices = torch.from_numpy(np.where(kept[..., None], basis, 0.0))
    swaps, chosen = torch.linalg.lu_factor_ex(matrices)[1].numpy() - 1, np.tile(np.arange(len(unit)), (len(kept), 1))
    faces = np.arange(len(kept))
    for turn, other in enumerate(swaps.T):
        chosen[faces, turn], chosen[faces, other] = chosen[faces, other], chosen[faces, turn]
    return chosen[:, : len(orders)]


def _on_faces(tiling: Tiling, partition: Partition, axis: int, degree: int, may_thin: bool) -> Spread:
    """Points on the faces that pieces share across an axis. Their box is the face."""
    lower, upper = partition.neighbours(axis)
    free, frames = np.arange(tiling.width) != axis, partition.frames
    faces = np.stack(
        [np.maximum(frames[lower, 0], frames[upper, 0]), np.minimum(frames[lower, 1], frames[upper, 1])], 1
    )
    faces[:, :, axis] = partition.cells[lower, 1, axis, None]
    smaller = np.minimum(partition.sizes[lower], partition.sizes[upper])
    masses = ((faces[:, 1] - faces[:, 0]) / smaller)[:, free].clip(0).prod(axis=1)
    lengths = np.minimum(smaller, np.where(free, faces[:, 1] - faces[:, 0], np.inf)) * tiling.length
    is_thinned = may_thin & (lengths.max(axis=1) < _MOST_ASPECT * lengths.min(axis=1))
    parts = []
    for thinned in (False, True):
        if len(own := np.flatnonzero((masses > 1e-5) & (is_thinned == thinned))):
            for part in _points(tiling, tiling.physical(faces[own]), free, degree, thinned):
                parts.append(Spread(part.points, own[part.boxes], part.shares * masses[own[part.boxes]]))
    return Spread.joined(parts, tiling.width)


def _points(tiling: Tiling, faces: np.ndarray, free: np.ndarray, degree: int, thinned: bool) -> Iterator[Spread]:
    """As many as pin down a polynomial of this degree on each face or, if `thinned`, one of 0.7 times it."""
    dimension = tiling.width - 1
    side = round((0.6 if dimension > 1 else 0.7) * degree + 0.4) if thinned else degree + 1
    degree = round(0.7 * degree) if thinned else degree
    count = len(harmonics(dimension, degree))
    unit, weights = pool(_POOL * count * (2 if dimension == 1 else 1), dimension) if dimension else gauss_grid(1, 0)
    kept = tiling.region.covers(in_blocks(faces, free, unit).reshape(-1, tiling.width)).reshape(len(faces), len(unit))
    is_gauss = kept.all(axis=1) & (thinned or dimension < 2)
    (grid, shares), whole = gauss_grid(side, dimension), np.flatnonzero(is_gauss)
    points = Points.inside(in_blocks(faces[whole], free, grid).reshape(-1, tiling.width))
    yield Spread(points, np.repeat(whole, len(grid)), np.tile(shares, len(whole)))
    if len(others := np.flatnonzero(kept.any(axis=1) & ~is_gauss)):
        chosen, rows = _leja(unit, kept[others], degree), np.arange(len(others))[:, None]
        points = Points.inside(in_blocks(faces[others], free, unit)[rows, chosen].reshape(-1, tiling.width))
        is_in = kept[others][rows, chosen]
        shares = kept[others] @ weights / len(unit) / is_in.sum(axis=1)
        yield Spread(points, np.repeat(others, count), np.repeat(shares, count))[is_in.ravel()]


def seams(problem: Problem, branch: Branch, degree: int) -> Iterator[tuple[Constraint, Spread]]:
    """For each axis, a constraint that is periodic over a step of rounding size across the faces, and its points."""
    tiling = Tiling(problem, branch)
    # The factor's cost is cubic in the seams' points, Where the equations spread a change
    # along every axis alike, a piece's inside leaves its faces few ways to differ, so fewer points will do.
    is_diffusive = all(max(problem.order(f, c) for f in branch.fields) > 1 for c in range(tiling.width))
    may_thin = (
        tiling.width > 1
        and is_diffusive
        and not any(has_slopes(problem, f) for f in branch.fields)
        and TIME not in problem.axes
    )
    for axis, label in enumerate(problem.axes.labels):
        orders = [(field, order) for field in branch.fields for order in range(problem.order(field, axis))]
        spread = _on_faces(tiling, pieces_of(branch).partition, axis, degree, may_thin)
        if orders and len(spread.boxes):
            parts = [Part([Bound(identity, {"value": Quantity("derivative", f, (axis,) * n)})]) for f, n in orders]
            step = tiling.rounding * (np.arange(tiling.width) == axis)
            points, samplers = Points.inside(spread.points.coordinates - step), [Sobol()] * tiling.width
            suffix = f" {label}" + f"[{branch.fields[0]}]" * (len(branch.fields) < len(problem.fields))
            constraint = Constraint("seams", "periodic", SeamTerm(), problem.names, tiling.region, parts, samplers)
            yield replace(constraint, fixed=points, shift=2 * step, suffix=suffix), replace(spread, points=points)


def with_seams(problem: Problem, model: FieldModel) -> Problem:
    """The problem, with the constraints that join the pieces of a model, if it has any."""
    found = []
    for branch in pieced_branches(model):
        pieces = pieces_of(branch)
        degree = pieces.layer.degree if pieces.networks is None else _DEGREES[pieces.inputs]
        found += [constraint for constraint, _ in seams(problem, branch, degree)]
    if not found:
        return problem
    joined = copy.copy(problem)
    joined.constraints = (*(c for c in problem.constraints if not isinstance(c.term, SeamTerm)), *found)
    return joined
