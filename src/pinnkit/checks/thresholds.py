"""Terms with a narrow feature in a field's value, such as a latent heat. Only a solution shows where that lies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pinnkit.checks.obstacles import is_near
from pinnkit.geometry import Points
from pinnkit.model import Evaluation, FieldModel, Size
from pinnkit.objective import Batch, unit_size
from pinnkit.problem import AlongSolution, Constraint, Feature, Problem, Quantity, find_along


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
