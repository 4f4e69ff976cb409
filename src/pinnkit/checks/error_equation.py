"""The error of a solution, from the terms linearised around it. No grid is needed.

If u misses the truth by e, its residuals are r ≈ J·e. That linear problem is solved by least squares at fresh
points, in a basis far richer than the network: its tangent space plus random waves and ramps of many scales.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pinnkit.checks.basis import Enriched
from pinnkit.problem.binding import Bound, bind
from pinnkit.problem.problem import Problem
from pinnkit.sampling import Adaptive, Sampler
from pinnkit.training.batch import chunks
from pinnkit.training.jacobian import Block, Jacobian
from pinnkit.training.model import FieldModel
from pinnkit.training.objective import Objective
from pinnkit.training.penalties import unpenalised_copy
from pinnkit.training.review import review

_MOST_TANGENTS = 2000
_DAMPING = 1e-22
_FAR = 30.0
_LEVELLING = 1e-5


@dataclass(frozen=True)
class Correction:
    """`error` gives the estimated e of an expression at points. `unexplained` is the relative residual that e leaves.

    `amplification` is the largest change of a field, over its spread, per unit of relative residual.
    """

    error: Callable[[Bound, np.ndarray], np.ndarray]
    unexplained: float
    amplification: float


@dataclass(frozen=True)
class _Wide(Sampler):
    """A Cauchy law cut at `_FAR` spreads, which leaves no gaps in the compressed axis that the features see."""

    centre: float
    spread: float

    def quantile(self, unit: np.ndarray, low: float, high: float) -> np.ndarray:
        ends = np.arctan(((np.array([low, high]) - self.centre) / self.spread).clip(-_FAR, _FAR) / 3)
        return self.centre + 3 * self.spread * np.tan(ends[0] + unit * (ends[1] - ends[0]))


def _samplers(problem: Problem) -> list[Sampler]:
    finite = np.isfinite(problem.domain.high - problem.domain.low)
    return [Adaptive() if f else _Wide(*law) for f, *law in zip(finite, problem.centre, problem.spread, strict=True)]


def solve_error_equation(problem: Problem, trained: FieldModel, rng: np.random.Generator) -> Correction:
    model = unpenalised_copy(trained)
    model.requires_grad_(sum(parameter.numel() for parameter in model.parameters()) <= _MOST_TANGENTS)
    for constant in model.constants.values():
        constant.requires_grad_(True)
    for branch in model.branches:
        branch.network = Enriched(branch, rng)
    size = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    objective = Objective(
        problem.without_training_choices(_samplers(problem)),
        model,
        seed=rng,
        rows=round(min(2.5, 1 + 4 / problem.axes.width) * size),
    )
    if problem.axes.width <= 3:  # move points onto any thin layer
        objective.resample()
    findings = review(objective)[0]
    for constraint, finding in findings.findings.items():
        imposed = objective.weighting.imposed.get(constraint, False)
        objective.weighting.weights[constraint] = np.where(imposed, 0, finding.scales.clip(1e-150) ** -2.0)
    objective.refresh()

    def gradients(field: str, points: np.ndarray) -> Tensor:
        return objective.gradients_of(bind(field, problem.names), points)

    residual, jacobian = objective.linearise()
    domain, points = problem.domain, problem.sample(512, rng).coordinates
    if not domain.is_bounded:
        # Solutions level off. Without these faint rows, one that grows past the last point would count as well.
        offsets = (points - problem.centre) * np.isinf(domain.high - domain.low)
        reach = np.abs(offsets / problem.spread).max(axis=1, keepdims=True)
        rings = np.concatenate([(points + offsets * (d / reach - 1))[:32] for d in (_FAR / 2, _FAR, 1e9)])
        inside = domain.contains(rings[:64]) & domain.contains(rings[32:])
        nearer, far = rings[:64][inside], rings[32:][inside]
        rows = torch.cat(
            [(gradients(f, far) - gradients(f, nearer)) / findings.sizes[f].spread for f in problem.fields]
        )
        block = Block(
            slice(jacobian.height, jacobian.height + len(rows)), slice(0, objective.size), _LEVELLING / 8 * rows
        )
        residual, jacobian = pad(residual, (0, len(rows))), Jacobian([*jacobian.blocks, block], objective.size)
        points = points[reach[:, 0] < 4]
    solve, upper = jacobian.orthogonal_factor(_DAMPING * jacobian.trace)
    step = -solve(residual)
    objective.resize(objective.rows // 2)
    residual, jacobian = objective.linearise()
    unexplained = float(objective.shares(residual - jacobian.times(step)).max().sqrt())
    objective.release()

    def error(expression: Bound, points: np.ndarray) -> np.ndarray:
        parts = [objective.gradients_of(expression, points[part]) @ step for part in chunks(len(points), 1024)]
        return torch.cat(parts).cpu().numpy()

    probes = {field: problem.sample(256, rng, home).coordinates for field, home in problem.supports.items()}
    responses = (
        torch.linalg.solve_triangular(upper, gradients(field, probes.get(field, points[:256])), upper=True, left=False)
        / findings.sizes[field].spread
        for field in problem.fields
    )
    largest = max(float(torch.linalg.eigvalsh(r @ r.T)[-1]) / len(r) for r in responses)
    return Correction(error, unexplained, math.sqrt(largest))
