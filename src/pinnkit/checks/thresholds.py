"""Narrow features that only a solution shows: its own fronts, and terms such as a latent heat that are narrow in a
field's value. Either may lie between all of the points that it was judged at.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pinnkit.checks.obstacles import is_near
from pinnkit.geometry import Points
from pinnkit.model import Evaluation, FieldModel, Size, chunks
from pinnkit.objective import Batch, unit_size
from pinnkit.problem import AlongSolution, Bound, Constraint, Feature, Problem, Quantity, find_along, find_in_values

_MOST_COLUMNS = 3
_MOST_FRONTS = 4


@torch.no_grad()
def _mixture(problem: Problem, model: FieldModel, factors: np.ndarray, **coordinates: np.ndarray) -> np.ndarray:
    points = problem.axes.join(coordinates)[0]
    return np.concatenate([model(model.tensor(points[rows])).cpu().numpy() @ factors for rows in chunks(len(points))])


def fronts(problem: Problem, model: FieldModel, spreads: dict[str, float]) -> list[Feature]:
    """The steepest layers and fronts of the fields, where the data have no feature."""
    if problem.axes.width > _MOST_COLUMNS:
        return []
    point = {axis: Quantity("coordinate", axis, problem.axes.columns(axis)) for axis in problem.axes}
    found = []
    for region in dict.fromkeys(map(problem.region, model.fields)):
        # One scan serves all fields, mixed by unrelated factors so that their fronts do not cancel.
        factors = [(problem.region(f) is region) * (1 + i) ** 0.3 / spreads[f] for i, f in enumerate(model.fields)]
        found += find_in_values(problem, Bound(partial(_mixture, problem, model, np.array(factors)), point), region)
    found.sort(key=lambda feature: (feature.widths / problem.spread).min())
    return [replace(feature, description="the solution is steep") for feature in found[:_MOST_FRONTS]]


@torch.no_grad()
def _quantities(model: FieldModel, constraint: Constraint, points: Points) -> dict[Quantity, Tensor]:
    return Evaluation(model, constraint.names, constraint.quantities, points)()


def thresholds(problem: Problem, model: FieldModel) -> dict[Constraint, list[Feature]]:
    """By term, where the fields pass through such features."""
    found = {}
    for constraint in problem.constraints:
        if constraint.kind == "integral" or constraint.readings or all(part.stated for part in constraint.parts):
            continue
        solution = AlongSolution(problem, partial(_quantities, model, constraint))
        text = f"the solution passes through a narrow feature of {constraint.name!r}"
        if own := find_along(solution, constraint):
            found[constraint] = [replace(feature, description=text) for feature in own]
    return found


def skipped(problem: Problem, pool: Batch, features: Sequence[Feature], sizes: dict[str, Size]) -> float:
    """The residual's integral near the features, over the term's size elsewhere.

    No linearisation holds across such a feature, so all of that may pass into the fields.
    """
    residuals, sensitivities = pool.sensitivities()
    roots = np.ones(len(pool)) if pool.weights is None else pool.weights**0.5
    parts = [
        slopes.abs().reshape(*residuals.shape, -1).sum(dim=2) * unit_size(problem, quantity, sizes)
        for quantity, (_, slopes) in sensitivities.items()
        if quantity.of_field
    ]
    typical = np.median((torch.stack(parts).sum(dim=0).cpu().numpy() / roots)[:, roots >= np.median(roots)], axis=1)
    near = is_near(problem, features, pool.points.coordinates)
    masses = residuals.abs().nan_to_num(0, 0, 0).cpu().numpy() @ (roots * near) / (roots @ roots)
    return float((masses / typical.clip(1e-300)).max())
