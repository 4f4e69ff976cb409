"""The size of each field, and the scaling that lets a network work with values near one."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from pinnkit.model.fields import FieldModel
from pinnkit.model.transforms import typical_terms
from pinnkit.problem import Interface, Problem


@dataclass(frozen=True)
class Size:
    """A field varies by about `spread` around `mean`."""

    mean: float
    spread: float


def joined_fields(problem: Problem) -> list[tuple[str, str]]:
    declared = problem.names.declared
    return [(declared(term.first), declared(term.second)) for term in problem.terms if isinstance(term, Interface)]


def apply_sizes(problem: Problem, model: FieldModel, sizes: dict[str, Size]) -> None:
    """Scale the model's outputs, and the inputs of its laws, so that the networks work with values near one."""
    for branch in model.branches:
        for column, field in enumerate(branch.fields):
            mean, spread = sizes[field].mean, sizes[field].spread
            if branch.positive[column]:
                mean, spread = math.log(mean), min(spread / mean, 1.0)
            if formula := branch.transforms.get(column):
                points = problem.sample(256, np.random.default_rng(0), problem.region(field)).coordinates
                level, factor = typical_terms(formula, model.tensor(points))
                size = spread + abs(mean - level) * (problem.fields[field].transform is not None and mean != 0)
                mean, branch.reach[column] = 0, (size / factor if formula.is_affine and factor else 1) / spread
            branch.offset[column], branch.scale[column] = mean, spread
            if not (formula or branch.positive[column]):
                joined = [sizes[f].spread for pair in joined_fields(problem) if field in pair for f in pair]
                branch.level_unit[column] = max(joined, default=0.0)
        for column, state in enumerate(branch.states):
            branch.input_map.centre[column] = sizes[state].mean
            branch.input_map.length[column] = 2 * sizes[state].spread


@torch.no_grad()
def measured_sizes(problem: Problem, model: FieldModel, rng: np.random.Generator) -> dict[str, Size]:
    """The sizes that a model's fields have in their regions."""
    moments = {
        region: torch.std_mean(model(model.tensor(problem.sample(1024, rng, region).coordinates)), dim=0)
        for region in dict.fromkeys(map(problem.region, model.fields))
    }
    pairs = enumerate(moments[problem.region(field)] for field in model.fields)
    return {model.fields[i]: Size(float(means[i]), float(spreads[i])) for i, (spreads, means) in pairs}
