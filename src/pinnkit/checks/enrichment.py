"""The error of a solution on pieces. The error equation is solved by the sparse factor, in a richer space: the worst
pieces are split, and all get more units and other points.
"""

import copy
import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from pinnkit.checks.error_equation import Correction
from pinnkit.checks.obstacles import find_obstacle
from pinnkit.decomposition import Seam, pieced_branches, pieces_of, sample_pieces
from pinnkit.geometry import Points
from pinnkit.model import FieldModel, Size
from pinnkit.objective import Batch, estimate_sizes, expression_batch, unpenalised_copy
from pinnkit.optim import SparseFactor
from pinnkit.pieces import Refinement, Rows, errors_by_piece, iterates, on_frozen_layers
from pinnkit.problem import Bound, Problem

_MOST_FACTORS = 3
_MOST_SPLIT = 0.05  # the share of the pieces that are split
_LEAST_GAIN = 0.1  # of the residual: where the richer space gains less, the change says little of the error
_LEAST_SPREAD = 1e-4  # of a field's stated size


@dataclass(frozen=True)
class Enrichment(Correction):
    """The error is the difference from the richer `model`, which has about the share `rest` of that itself."""

    solved: FieldModel
    rest: float

    @torch.no_grad()
    def at(self, expression: Bound, points: Points) -> np.ndarray:
        batches = (expression_batch(self.problem, own, expression, points) for own in (self.solved, self.model))
        signed = torch.sub(*(batch.residuals()[0] for batch in batches)).cpu().numpy()
        return np.column_stack([signed, self.rest * signed])


def _worst_pieces(model: FieldModel) -> list[np.ndarray]:
    """Marks on the few with the largest weights of the two highest degrees. A singularity gains little from units."""
    tails = []
    for pieces in map(pieces_of, pieced_branches(model)):
        is_high = pieces.layer.harmonics.sum(dim=0) >= pieces.layer.degree - 1
        squares = pieces.weights.detach()[..., is_high].square().sum(dim=(1, 2)).cpu().numpy()
        tails.append(squares * pieces.partition.sizes.prod(axis=1) ** (1 / pieces.inputs))
    every = np.sort(np.concatenate(tails))
    width = pieces_of(pieced_branches(model)[0]).inputs
    least = max(0.03 * every[-1], every[-1 - min(int(_MOST_SPLIT * len(every) * 4 / 2**width) + 2 * (width < 3), len(every) - 1)])
    return [np.repeat(own[:, None] >= least, width, axis=1) for own in tails]


def _amplification(rows: Rows, factor: SparseFactor, samples: dict, sizes: dict[str, Size]) -> float:
    """The largest relative change of the fields for a unit of residual, by inverse iteration."""
    model, rng = rows.model, np.random.default_rng(0)
    spreads = model.tensor(np.array([sizes[field].spread for field in model.fields]))
    parts = []
    with torch.enable_grad():
        for region, (points, masses) in samples.items():
            is_own = model.tensor(np.array([rows.problem.region(field) is region for field in model.fields]))
            parts.append((model(model.tensor(points)) * model.tensor(masses[:, None] ** 0.5) * is_own / spreads).flatten())
        fields = torch.cat(parts)
        change = model.tensor(rng.standard_normal(len(fields))).requires_grad_()
        # The transpose of the fields' Jacobian is linear in its vector, so its own transpose gives the Jacobian.
        pulled = torch.autograd.grad(fields, rows.parameters, change, create_graph=True, materialize_grads=True)
        pulled = torch.cat([own.flatten() for own in pulled])
    step = factor(pulled.detach())
    moved = torch.autograd.grad(pulled, change, step)[0]
    again = torch.autograd.grad(fields, rows.parameters, moved / moved.norm(), materialize_grads=True)
    return step, again, moved


def enrichment(problem: Problem, solved: FieldModel, rng: np.random.Generator, richness: float) -> Enrichment:
    problem, solved = problem.without_training_choices(), unpenalised_copy(solved)
    model = on_frozen_layers(problem, copy.deepcopy(solved).requires_grad_(True))
    rise = round(richness * (2 if problem.axes.width < 3 else 1))
    model = Refinement(_worst_pieces(model), rise).applied(problem, model)
    rows = Rows(problem, model)
    steps = iterates(rows)
    before = (last := next(steps)).before
    for _ in range(_MOST_FACTORS - 1):
        last = next(steps, last)
    # The moments are left out, since the solution was never held to those of the new pieces.
    is_plain = torch.arange(len(last.weighted), device=before.device) < rows.height
    residuals = (own * is_plain for own in (rows.weighted(before), last.weighted))
    old, new = (math.sqrt(sum(map(np.sum, errors_by_piece(rows, own)))) for own in residuals)
    samples, stated, sizes = sample_pieces(problem, model, rng), estimate_sizes(problem), {}
    for region, (points, masses) in samples.items():
        with torch.no_grad():
            values = model(model.tensor(points)).cpu().numpy()
        spreads = np.sqrt(masses @ (values - masses @ values) ** 2)
        for column, name in enumerate(model.fields):
            if problem.region(name) is region:
                sizes[name] = Size(masses @ values[:, column], max(spreads[column], _LEAST_SPREAD * stated[name].spread))
    imbalance = rows.imbalance(last.raw, sizes)
    # What the richer space does not remove is a contradiction, or a part of the solution that neither can hold.
    hidden = imbalance * min(new / max(old, 1e-300), 1) ** 8 if last.is_settled else max(imbalance, min(new, 1.0))
    rest = new / max(old - new, _LEAST_GAIN * new, 1e-300)
    import os
    if os.environ.get("V"): print("verdict", old, new, imbalance, last.is_settled, rows.size)
    return Enrichment(
        problem, model, rows.vector()[:0], sizes, imbalance, imbalance,
        {field: hidden * size.spread for field, size in sizes.items()}, 1.0, None, solved, rest,
    )  # fmt: skip
