"""Unbounded axes: how far a solution varies, and whether it holds far out, beyond all points of training.

At a distance d, a smooth change of a field by its spread has derivatives of about spread / dⁿ. A residual over the
terms that those would give is thus the relative error that it causes there.
"""

import numpy as np
import torch

from pinnkit.geometry.places import Points
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.problem import Problem
from pinnkit.problem.scan.feature import position
from pinnkit.problem.scan.known import quietly
from pinnkit.training.batch import Batch
from pinnkit.training.model import FieldModel
from pinnkit.training.result import Result

_DISTANCES = 10.0 ** np.arange(1.5, 8)  # in spreads
_POINTS = 24
_REACH_OF_ERROR = (1.0, 20.0)


def reaches(problem: Problem, points: np.ndarray) -> np.ndarray:
    """How many spreads from the centre each point lies, along the infinite columns."""
    return (np.abs(points - problem.centre) / problem.spread)[
        :, np.isinf(problem.domain.high - problem.domain.low)
    ].max(axis=1)


def far_position(problem: Problem, point: np.ndarray) -> str:
    return position(problem.axes.labels, point, np.isinf(problem.domain.high - problem.domain.low), np.abs(point))


def varying_reach(result: Result, points: np.ndarray) -> float:
    """The spreads within which some field is still over 2% of its range from its value far out."""
    problem = result.stated("check")
    offsets = (points - problem.centre) * np.isinf(problem.domain.high - problem.domain.low)
    near, far = result.model_values(points), result.model_values(points + 1e4 * offsets)
    varies = np.any([np.abs(near[f] - far[f]) > 0.02 * np.ptp(np.nan_to_num(near[f])) for f in near], axis=0)
    return float(np.clip(reaches(problem, points)[varies].max(initial=0), *_REACH_OF_ERROR))


def _relative_residuals(
    problem: Problem, model: FieldModel, constraint: Constraint, points: Points, spreads: dict[str, float]
) -> np.ndarray:
    residuals, sensitivities = Batch(model, constraint, points).sensitivities()
    lengths = np.maximum(np.abs(points.coordinates - problem.centre), problem.spread) / 2
    terms = torch.zeros_like(residuals)
    for quantity, (_, slopes) in sensitivities.items():
        if quantity.of_field and max(quantity.columns, default=0) < problem.axes.width:
            own = lengths[:, list(quantity.columns)]
            length = own.prod(axis=1) if quantity.kind == "derivative" else own.min(axis=1) ** quantity.order()
            terms += slopes.abs().reshape(*terms.shape, -1).sum(dim=-1) * model.tensor(spreads[quantity.owner] / length)
    return (residuals / terms).nan_to_num(0, 0, 0).abs().amax(dim=0).cpu().numpy()


def far_error(
    problem: Problem, model: FieldModel, spreads: dict[str, float], rng: np.random.Generator
) -> tuple[float, str]:
    """The largest relative error in any decade of distance, and where it first comes near that."""
    endless, found = np.isinf(problem.domain.high - problem.domain.low), [(0.0, "")]
    for constraint in (c for c in problem.constraints if c.kind in ("equation", "boundary", "initial")):
        points = problem.sample(_POINTS, rng, constraint.place)
        varies = endless & (points.coordinates != points.coordinates[:1]).any(axis=0)
        if constraint.term.weight == 0 or not (varies.any() and np.isfinite(points.coordinates).all()):
            continue
        offsets = (points.coordinates - problem.centre) * varies
        reach = np.abs(offsets / problem.spread).max(axis=1, keepdims=True)
        for distance in _DISTANCES:
            moved = points.coordinates + offsets * (distance * 10 ** rng.uniform(-0.5, 0.5, reach.shape) / reach - 1)
            if not len(shell := Points(moved, points.normals)[constraint.place.contains(moved)]):
                continue
            try:
                with quietly():
                    errors = _relative_residuals(problem, model, constraint, shell, spreads)
            except ValueError:  # the user's function is not defined so far out
                break
            worst = shell.coordinates[errors.argmax()]
            found.append((float(np.mean(errors**2) ** 0.5), far_position(problem, worst)))
    largest = max(error for error, _ in found)
    return largest, next(where for error, where in found if error >= largest / 3)
