"""Narrow features of a solution itself, which may lie between all of the points that it was judged at."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from pinnkit.model import FieldModel, chunks
from pinnkit.problem import Bound, Feature, Problem, Quantity, find_in_values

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
