"""Seams: where two pieces meet, a field and its derivatives across the face agree, below the equations' order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from pinnkit.decomposition.layout import Layout, pieced_branches, pieces_of
from pinnkit.decomposition.points import Spread, gauss_grid, in_blocks, pool
from pinnkit.geometry import Points
from pinnkit.model import Branch, FieldModel
from pinnkit.nn import Partition
from pinnkit.nn.sine_layer import harmonics
from pinnkit.problem import Bound, Constraint, Part, Problem, Quantity, Term, identity
from pinnkit.sampling import Sobol

_POOL = 6  # candidates for each point that is chosen on a face


@dataclass(eq=False)
class Seam(Term):
    """The term of the constraints that `solve` adds between pieces."""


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


def _on_faces(layout: Layout, partition: Partition, axis: int, degree: int) -> Spread:
    """As many points on each shared face as a polynomial of this degree needs. Their box is the face."""
    lower, upper = partition.neighbours(axis)
    free, frames = np.arange(layout.width) != axis, partition.frames
    faces = np.stack([np.maximum(frames[lower, 0], frames[upper, 0]), np.minimum(frames[lower, 1], frames[upper, 1])], 1)
    faces[:, :, axis] = partition.cells[lower, 1, axis, None]
    smaller = np.minimum(partition.sizes[lower], partition.sizes[upper])
    masses = ((faces[:, 1] - faces[:, 0]) / smaller)[:, free].clip(0).prod(axis=1)
    faces, masses, dimension = layout.physical(faces[masses > 1e-5]), masses[masses > 1e-5], layout.width - 1
    count = len(harmonics(dimension, degree))
    unit, weights = pool(_POOL * count * (2 if dimension == 1 else 1), dimension) if dimension else gauss_grid(1, 0)
    kept = layout.region.covers(in_blocks(faces, free, unit).reshape(-1, layout.width)).reshape(len(faces), len(unit))
    whole, cut = np.flatnonzero(kept.all(axis=1)), np.flatnonzero(kept.any(axis=1) & ~kept.all(axis=1))
    if dimension > 1:
        grid = unit[_leja(unit, np.ones((1, len(unit)), dtype=bool), degree)[0]], np.full(count, 1 / count)
    else:
        grid = gauss_grid(degree + 1, dimension)
    points = Points.inside(in_blocks(faces[whole], free, grid[0]).reshape(-1, layout.width))
    parts = [Spread(points, np.repeat(whole, count), np.outer(masses[whole], grid[1]).ravel())]
    if len(cut):
        chosen, rows = _leja(unit, kept[cut], degree), np.arange(len(cut))[:, None]
        points = Points.inside(in_blocks(faces[cut], free, unit)[rows, chosen].reshape(-1, layout.width))
        is_in = kept[cut][rows, chosen]
        shares = masses[cut] * (kept[cut] @ weights) / len(unit) / is_in.sum(axis=1)
        parts.append(Spread(points, np.repeat(cut, count), np.repeat(shares, count))[is_in.ravel()])
    return Spread.joined(parts, layout.width)


def seams(problem: Problem, branch: Branch, degree: int) -> Iterator[tuple[Constraint, Spread]]:
    """For each axis, a constraint that is periodic over a step of rounding size across the faces, and its points."""
    layout = Layout(problem, branch)
    for axis, label in enumerate(problem.axes.labels):
        orders = [(field, order) for field in branch.fields for order in range(problem.order(field, axis))]
        spread = _on_faces(layout, pieces_of(branch).partition, axis, degree)
        if orders and len(spread.boxes):
            parts = [Part([Bound(identity, {"value": Quantity("derivative", f, (axis,) * n)})]) for f, n in orders]
            step = layout.rounding * (np.arange(layout.width) == axis)
            points, samplers = Points.inside(spread.points.coordinates - step), [Sobol()] * layout.width
            suffix = f" {label}" + f"[{branch.fields[0]}]" * (len(branch.fields) < len(problem.fields))
            constraint = Constraint("seams", "periodic", Seam(), problem.names, layout.region, parts, samplers)
            yield replace(constraint, fixed=points, shift=2 * step, suffix=suffix), replace(spread, points=points)
