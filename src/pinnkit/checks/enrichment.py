"""The error of a solution on pieces. The error equation is solved by the sparse factor, in a richer space: the worst
pieces are split, and all get more units and other points.
"""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pinnkit.checks.error_equation import MOST_AMPLIFICATION, Correction
from pinnkit.decomposition import Samples, has_slopes, pieced_branches, pieces_of, sample_pieces, sizes_in_pieces
from pinnkit.geometry import Points
from pinnkit.model import FieldModel
from pinnkit.objective import estimate_sizes, expression_batch, unpenalised_copy
from pinnkit.optim import SparseFactor, conjugate_gradients
from pinnkit.pieces import (
    STRICTNESS,
    THOROUGH,
    TIGHTENING,
    Refinement,
    Rows,
    errors_by_piece,
    first_strictness,
    iterates,
    on_frozen_layers,
)
from pinnkit.problem import Bound, Problem, is_linear

_MOST_FACTORS = 3
_INVERSE_ITERATIONS = 2
_MOST_GROWTH = 0.15  # in the number of pieces
_MOST_REST = 2.0  # the richer solution's own error, over its change. Where it gains less, the imbalance takes over
_SOFT = 10.0  # an amplification
_MOST_PASSES, _MOST_OPERATIONS = 5, 1e10
_LITTLE_GAIN = 0.5
_LEAST_KEPT = 0.1  # of a load


@dataclass(frozen=True)
class Enrichment(Correction):
    """The error is the difference from the richer `model`, which has about the share `rest` of that itself."""

    solved: FieldModel
    rest: float
    operations: float  # of its factor

    @torch.no_grad()
    def at(self, expression: Bound, points: Points) -> np.ndarray:
        batches = (expression_batch(self.problem, own, expression, points) for own in (self.solved, self.model))
        signed = torch.sub(*(batch.residuals()[0] for batch in batches)).cpu().numpy()
        return np.column_stack([signed, self.rest * signed])


def _worst_pieces(model: FieldModel) -> list[np.ndarray]:
    """Marks on the few with the largest weights of the two highest degrees. A singularity gains little from units."""
    networks, tails = [pieces_of(branch) for branch in pieced_branches(model)], []
    for pieces in networks:
        is_high = pieces.layer.harmonics.sum(dim=0) >= pieces.layer.degree - 1
        squares = pieces.weights.detach()[..., is_high].square().sum(dim=(1, 2)).cpu().numpy()
        tails.append(squares * pieces.partition.sizes.prod(axis=1) ** (1 / pieces.inputs))
    every, width = np.sort(np.concatenate(tails))[::-1], networks[0].inputs
    count = min(int(_MOST_GROWTH * len(every) / (2**width - 1)) + 2 * (width < 3), len(every) - 1)
    return [np.repeat(own[:, None] >= max(0.03 * every[0], every[count], 1e-300), width, axis=1) for own in tails]


def _amplification(rows: Rows, factor: SparseFactor, samples: Samples, rng: np.random.Generator) -> float:
    """The largest change of the fields, in their networks' units, for a unit of residual. By inverse iteration."""
    model, solved = rows.model, rows.vector()
    own = {branch: samples[rows.problem.region(branch.fields[0])] for branch in pieced_branches(model)}
    inputs = [(branch, model.tensor(points), model.tensor(masses)) for branch, (points, masses) in own.items()]

    def outputs(vector: Tensor) -> Tensor:
        rows.assign(vector)
        return torch.cat([(b.network(b.input_map(at)) * masses[:, None].sqrt()).flatten() for b, at, masses in inputs])

    change = model.tensor(rng.standard_normal(len(outputs(solved))))
    for _ in range(_INVERSE_ITERATIONS):  # the networks are linear in their weights
        pulled = torch.autograd.grad(outputs(solved), rows.parameters, change / change.norm(), materialize_grads=True)
        step = factor(torch.cat([own.flatten() for own in pulled]))
        step = step / step.abs().max()
        change = outputs(step).detach()
    rows.assign(solved)
    # A smooth change leaves less in each piece, the smaller those are.
    problem, count = rows.problem, sum(len(pieces.partition) for pieces in rows.networks.values())
    fading = count ** (max(map(problem.order, problem.fields)) / problem.axes.width - 0.5)
    return float(change.norm() / factor.jacobian.times(step).norm().clamp(min=1e-300)) / max(fading, 1)


def enrichment(problem: Problem, solved: FieldModel, rng: np.random.Generator, richness: float) -> Enrichment:
    problem, solved = problem.without_training_choices(), unpenalised_copy(solved)
    model = on_frozen_layers(problem, copy.deepcopy(solved).requires_grad_(True))
    rise = round(richness * (2 if problem.axes.width < 3 else 1))
    found = _enriched(problem, solved, model, rise, rng)
    # A soft mode that the pieces barely resolve seems stiffer than it is, and an error along it stays in both
    # solutions. So the space grows until that mode stops getting softer.
    for _ in range(_MOST_PASSES):
        if not _SOFT < found.amplification < MOST_AMPLIFICATION or found.operations > _MOST_OPERATIONS:
            break
        earlier, found = found, _enriched(problem, solved, found.model, 2, rng)
        softest = max(found.amplification, earlier.amplification)
        found = replace(found, rest=min(found.rest, earlier.rest), amplification=softest)
        if softest < 2 * earlier.amplification:
            break
    # The strict rows let a linear step follow a softer mode. Where its valley bends, they stop every step instead.
    is_curved = found.amplification > _SOFT and not is_linear(problem)
    return replace(found, amplification=found.amplification * (STRICTNESS if is_curved else 1))


def _enriched(
    problem: Problem, solved: FieldModel, model: FieldModel, rise: int, rng: np.random.Generator
) -> Enrichment:
    """From the solution in a space that is one step richer than that of `model`."""
    model = Refinement(_worst_pieces(model), rise).applied(problem, model)
    is_soft = any(has_slopes(problem, field) for field in problem.fields)
    rows = Rows(problem, model, first_strictness(problem) * (TIGHTENING if is_soft else 1), finer=True)
    steps = iterates(rows)
    before = (last := next(steps)).before
    for _ in range(_MOST_FACTORS - 1):
        last = next(steps, last)
    # The moments are left out, since the solution was never held to those of the new pieces.
    is_plain = torch.arange(len(last.weighted), device=before.device) < rows.height

    def size(weighted: Tensor) -> float:
        return math.sqrt(sum(map(np.sum, errors_by_piece(rows, weighted * is_plain))))

    old, left = size(rows.weighted(before)), last.weighted
    if size(left) > _LITTLE_GAIN * old:  # the solution's error may lie in a mode that is too soft for the factor
        step, left = conjugate_gradients(last.factor, left, THOROUGH)
        rows.assign(rows.vector() + step)
    new = size(left)
    # If the strict rows still give way by the share s, a step on them alone wins back s(1 − s) of what they drop.
    enough = THOROUGH if rows.gives_way(left) else 1e-2
    slack = conjugate_gradients(last.factor, left * rows.is_strict, enough)[0]
    rows.assign(rows.vector() + slack / max(1 - rows.strict_share(left), _LEAST_KEPT))
    samples = sample_pieces(problem, model, rng)
    sizes = sizes_in_pieces(problem, model, samples, estimate_sizes(problem))
    imbalance = rows.imbalance(last.raw, sizes)
    # What the richer space does not remove is a contradiction, or a part of the solution that neither can hold.
    hidden = imbalance * min(new / max(old, 1e-300), 1) ** 8
    if not last.is_settled or rows.has_dead_rows(last.raw):
        hidden = max(imbalance, min(new, 1.0))
    return Enrichment(
        problem, model, before[:0], sizes, imbalance, imbalance,
        {field: hidden * size.spread for field, size in sizes.items()},
        _amplification(rows, last.factor, samples, rng), None,
        solved, new / max(old - new, new / _MOST_REST, 1e-300), rows.pattern.operations,
    )  # fmt: skip
