"""Sources that jump along a curve, which no cut can follow.

A piece's own points give its share of such a source to a few percent, and the fields far away feel the miss. So the
source's mean over the piece is taken from many more points, which is cheap since that needs no network.
"""

import numpy as np
import torch

from pinnkit.decomposition import Spread, in_blocks, pool
from pinnkit.geometry import Points
from pinnkit.model import Size
from pinnkit.nn.sine_layer import harmonics
from pinnkit.objective import Batch, resting_model
from pinnkit.problem import Constraint, Problem

_SEARCH_POINTS = 512  # in each piece
_MOST_POINTS, _MOST_IN_ALL = 2**14, 2**20
_ROUGH = 0.02  # the share of a source's range in a piece that a cubic leaves of a jump, and not of a smooth one


def has_curved_jump(problem: Problem, constraint: Constraint) -> bool:
    own = (feature for feature in problem.features if feature.term == constraint.name)
    return constraint.kind == "equation" and any(f.kind == "jump" and len(f.centres) > 1 for f in own)


@torch.no_grad()
def missed_means(problem: Problem, constraint: Constraint, spread: Spread, boxes: np.ndarray, seed: int) -> np.ndarray:
    """`(size, N)`: what to add to the residuals at the points, so that their mean in each box has the true source.

    The verdict has another `seed` than training, so that it sees what that missed.
    """
    model = resting_model(problem, {name: Size(float(own.positive), 1.0) for name, own in problem.fields.items()})
    width = problem.axes.width

    def sources(points: np.ndarray) -> np.ndarray:
        return Batch(model, constraint, Points.inside(points)).residuals().nan_to_num(0, 0, 0).numpy()

    def in_boxes(chosen: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`(size, boxes, count)` sources, and `(boxes, count)` weights that are zero off the place."""
        unit, weights = pool(count, width, seed * (count > _SEARCH_POINTS))
        points = in_blocks(boxes[chosen], np.ones(width, dtype=bool), unit).reshape(-1, width)
        values, is_in = np.zeros((constraint.size, len(points))), constraint.place.contains(points)
        values[:, is_in] = sources(points[is_in])
        return values.reshape(-1, len(chosen), count), is_in.reshape(-1, count) * weights

    used = np.unique(spread.boxes)
    values, weights = in_boxes(used, _SEARCH_POINTS)
    cubics = np.cos(harmonics(width, 3) * np.arccos(2 * pool(_SEARCH_POINTS, width)[0][:, None] - 1)).prod(axis=2)
    bases = cubics * (weights > 0)[..., None]
    left = values - np.einsum("bpk,bkq,sbq->sbp", bases, np.linalg.pinv(bases, 1e-8), values, optimize=True)
    rough = used[(np.abs(left).max(axis=2) > _ROUGH * np.abs(values).max(axis=2) + 1e-300).any(axis=0)]
    missed = np.zeros((constraint.size, len(boxes)))
    count = int(np.clip(2 ** int(np.log2(_MOST_IN_ALL / max(len(rough), 1))), 4 * _SEARCH_POINTS, _MOST_POINTS))
    for chunk in np.array_split(rough, 1 + len(rough) * count // 2**16) if len(rough) else ():
        values, weights = in_boxes(chunk, count)
        missed[:, chunk] = (values * weights).sum(axis=2) / weights.sum(axis=1)
    seen = [np.bincount(spread.boxes, own * spread.shares)[rough] for own in sources(spread.points.coordinates)]
    missed[:, rough] -= np.array(seen) / np.bincount(spread.boxes, spread.shares)[rough]
    return missed[:, spread.boxes]
