"""The error of a solution, from the terms linearised around it. No grid is needed.

If u misses the truth by e, its residuals are r ≈ J·e. That linear problem is solved by least squares at fresh
points, in a basis far richer than the network: its tangent space plus random waves and ramps of many scales.
What the correction leaves of the residual, at yet other points, shows how far it can be relied on.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pinnkit.checks.basis import Enriched
from pinnkit.checks.leftover import Damping
from pinnkit.checks.obstacles import Obstacle, find_obstacle
from pinnkit.checks.thresholds import fronts, skipped, thresholds
from pinnkit.geometry import Points
from pinnkit.model import FieldModel, Size, chunks
from pinnkit.nn.combined import count_trained, parameter_columns
from pinnkit.objective import Batch, IntegralBatch, Objective, expression_gradients, rms, unpenalised_copy
from pinnkit.objective.review import field_sizes, review
from pinnkit.optim import householder
from pinnkit.problem import Bound, Constraint, Problem, bind, is_linear
from pinnkit.sampling import Adaptive, Sampler

# Past this, a change of the size of the solution leaves a residual near rounding.
MOST_AMPLIFICATION = 1e6
_MOST_TANGENTS = 2000
_DAMPING = 1e-22
_LEVELLING = 1e-5
_REPLICATES = 6
_VALUES_AT_ONCE = 4096  # points times channels, so that the basis stays in the cache
# An unexplained relative residual is taken to pass into the fields by this factor.
_PASSAGE = 0.5
# The share of the worst case that counts where a nonlinear problem is too far from its solution to be linearised.
_UNSETTLED = 0.03


@dataclass(frozen=True)
class Correction:
    """The linearised error of one model, as `steps` in the parameters of its enriched copy.

    steps: the first column gives the error. The others give draws of its noise, from the choice of points.
    residual, unexplained: the largest relative residual before and after it. The fields had the `sizes`.
    hidden: how much error the unexplained residual may cause in each field.
    amplification: the largest change of a field, over its spread, per unit of relative residual.
    """

    problem: Problem
    model: FieldModel
    steps: Tensor
    sizes: dict[str, Size]
    residual: float
    unexplained: float
    hidden: dict[str, float]
    amplification: float
    obstacle: Obstacle | None

    def at(self, expression: Bound, points: Points) -> np.ndarray:
        """`(N, draws)`: the error of a scalar expression, then draws of the noise in that."""
        gradients = partial(expression_gradients, self.problem, self.model, expression)
        return torch.cat([gradients(points[rows]) @ self.steps for rows in chunks(len(points), 1024)]).cpu().numpy()


@dataclass(frozen=True)
class _Wide(Sampler):
    """A Cauchy law cut at `far` spreads, which leaves no gaps in the compressed axis that the basis sees."""

    centre: float
    spread: float
    far: float

    def quantile(self, unit: np.ndarray, low: float, high: float) -> np.ndarray:
        ends = np.arctan(((np.array([low, high]) - self.centre) / self.spread).clip(-self.far, self.far) / 3)
        return self.centre + 3 * self.spread * np.tan(ends[0] + unit * (ends[1] - ends[0]))


def _far(problem: Problem) -> float:
    """About as many spreads as the points of training reach."""
    return 4 * problem.tail_stretch


def _samplers(problem: Problem) -> list[Sampler]:
    finite = ~problem.domain.is_endless
    laws = zip(finite, problem.centre, problem.spread, strict=True)
    return [Adaptive() if own else _Wide(centre, spread, _far(problem)) for own, centre, spread in laws]


class ErrorEquation:
    """Sets up and factors the equation for one model. `richness` multiplies the size of the basis.

    `for_branches` leaves out the network's tangents, so that the basis is linear, and holds the conditions strictly.
    """

    def __init__(
        self, problem: Problem, model: FieldModel, rng: np.random.Generator, richness: float, for_branches: bool = False
    ) -> None:
        self.rng, plain = rng, unpenalised_copy(model).requires_grad_(False)
        self.problem = problem = problem.without_training_choices(_samplers(problem))
        spreads = {field: size.spread for field, size in field_sizes(problem, plain, rng).items()}
        self.thresholds = thresholds(problem, plain)
        problem.add_features([*chain(*self.thresholds.values()), *fronts(problem, plain, spreads)])
        self.model = model = unpenalised_copy(model)
        is_small = sum(parameter.numel() for parameter in model.parameters()) <= _MOST_TANGENTS
        model.requires_grad_(is_small and not for_branches)
        for constant in model.constants.values():
            constant.requires_grad_(True)
        for branch in model.branches:
            branch.network = Enriched(problem, branch, richness, rng)
        self.columns, self.size = parameter_columns(model), count_trained(model)
        components = max(1, sum(equation.size for equation in problem.equations))
        # Along one axis a fit is prone to swing between its points, and more of them cost little.
        excess = min(0.6 + 0.2 * richness, 0.2 + 3 / problem.axes.width) + 2 * (problem.axes.width == 1) / components
        rows = (1 + excess + 2 * for_branches) * self.size / components**0.3

        # The plain model is far cheaper, so it finds the points where the residual is large.
        objective = Objective(problem, plain.requires_grad_(True), seed=rng, rows=round(rows))
        self.review, self.pools = review(objective, rng, for_verdict=True)
        self.factors, self.is_finite = {}, True
        for constraint, finding in self.review.findings.items():
            # A residual that no field can change has no scale of its own.
            scales = np.fmax(finding.scales, np.fmax(1e-12 * rms(self.pools[constraint][1]).cpu().numpy(), 1e-150))
            imposed = objective.weighting.imposed.get(constraint, False)
            self.factors[constraint] = model.tensor(np.where(imposed, 0, 1 / scales))
        for constraint in (c for c in self.factors if for_branches and c.kind != "equation"):
            self.factors[constraint] *= 100
        self.others = [c.draw(max(len(c.batch) // 3, 16), rng).of_model(model) for c in objective.collocations]
        objective.update(
            c.adapted(*self.pools[c.constraint], rng)
            if c.adaptive and not c.is_complete and problem.axes.width <= 3
            else c
            for c in objective.collocations
        )
        # An integral takes a finer rule than in training, so that the error of that rule shows.
        self.batches = [
            IntegralBatch(problem, model, own.constraint, True)
            if isinstance(own, IntegralBatch)
            else own.of_model(model)
            for own in objective.batches
        ]
        self.damping = Damping(problem, objective.batches, self.review.sizes)

        residuals, matrices = zip(*map(self.linearised, self.batches), strict=True)
        self.heights, levelling = list(map(len, residuals)), self._levelling()
        levelling = pad(levelling, (0, 0, 0, max(0, self.size - sum(self.heights))))  # so that the matrix is tall
        self.residual, self.matrix = torch.cat([*residuals, 0 * levelling[:, 0]]), torch.cat([*matrices, levelling])
        # Unit columns, or the steep ramps at a feature would set the damping for all.
        norms = self.matrix.norm(dim=0)
        self.units = 1 / norms.clamp(min=float(norms.median()) + 1e-300)
        damping = _DAMPING * (norms * self.units).square().sum() + 1e-100
        self._solve, self._upper = householder(self.matrix * self.units, damping)

    def linearised(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """A term's relative residuals, scaled so that their squares sum to the mean square, and their Jacobian."""
        factor = self.factors[batch.constraint][:, None] / math.sqrt(len(batch))
        residuals = factor.new_empty(len(factor), len(batch))
        matrix = residuals.new_zeros(*residuals.shape, self.size)
        for rows in chunks(len(batch), max(16, _VALUES_AT_ONCE // batch.channels)):
            residuals[:, rows], blocks = batch.part(rows).gradients(self.columns, factor)
            for component, columns, block in blocks:
                matrix[component, rows, columns] += block
        if not (residuals.sum() + matrix.sum()).isfinite():
            residuals, matrix, self.is_finite = residuals.nan_to_num(0, 0, 0), matrix.nan_to_num(0, 0, 0), False
        return residuals.flatten(), matrix.flatten(0, 1)

    def gradients(self, field: str, points: np.ndarray) -> Tensor:
        """Of a field over its spread."""
        rows = expression_gradients(self.problem, self.model, bind(field, self.problem.names), Points.inside(points))
        return rows / self.review.sizes[field].spread

    def _levelling(self) -> Tensor:
        """Solutions level off. Without these faint rows, one that grows past the last point would count as well."""
        problem, domain = self.problem, self.problem.domain
        if domain.is_bounded:
            return self.model.tensor(np.empty((0, self.size)))
        points = problem.sample(32, self.rng).coordinates
        offsets = (points - problem.centre) * domain.is_endless
        reach = np.abs(offsets / problem.spread).max(axis=1, keepdims=True)
        rings = np.concatenate([points + offsets * (d / reach - 1) for d in (_far(problem) / 2, _far(problem), 1e9)])
        inside = domain.contains(rings[:64]) & domain.contains(rings[32:])
        nearer, far = rings[:64][inside], rings[32:][inside]
        return _LEVELLING / 8 * torch.cat([self.gradients(f, far) - self.gradients(f, nearer) for f in problem.fields])

    def solve(self, residuals: Tensor) -> Tensor:
        """The steps whose linearised residuals come nearest to each column of `residuals`."""
        return -self.units[:, None] * self._solve(residuals)

    @cached_property
    def responses(self) -> dict[str, Tensor]:
        """By field: its change at some points, over its spread, for each unit residual that the basis can make."""
        problem, responses = self.problem, {}
        for field in problem.fields:
            points = problem.sample(max(32, 128 // len(problem.fields)), self.rng, problem.region(field)).coordinates
            points = points[(np.abs(points - problem.centre) < 4 * problem.spread).all(axis=1)]
            rows = self.gradients(field, points) * self.units / math.sqrt(max(len(points), 1))
            responses[field] = torch.linalg.solve_triangular(self._upper, rows, upper=True, left=False)
        return responses

    def softest_modes(self, count: int) -> Tensor:
        """`(size, count)` steps that change the fields most for the least residual, each by about their spread."""
        _, values, directions = torch.linalg.svd(torch.cat(list(self.responses.values())), full_matrices=False)
        modes = torch.linalg.solve_triangular(self._upper, directions[:count].T / values[:count], upper=True)
        return self.units[:, None] * modes

    def _where_large(self, constraint: Constraint) -> Batch:
        """Points of the term's large pool, drawn and weighted by their residual, so that no thin layer is left out."""
        pool, residuals = self.pools[constraint]
        squares = (residuals * self.factors[constraint][:, None]).square().sum(dim=0).nan_to_num(0, 0, 0).cpu().numpy()
        odds = 1 + 4 * squares / max(squares.mean(), 1e-300)
        chosen = self.rng.choice(len(pool), min(len(pool), 192), p=odds / odds.sum())
        weights = (odds.mean() / odds * (1 if pool.weights is None else pool.weights))[chosen]
        return Batch(self.model, constraint, pool.points[chosen], weights=weights)

    def _left(self, batch: Batch, step: Tensor) -> tuple[float, float]:
        """The relative residual that a step leaves at other points, and how much of that reaches the fields."""
        residual, matrix = self.linearised(batch)
        left = (residual - matrix @ step).view(-1, len(batch))
        factors = self.damping.factors(batch.constraint, batch.points.coordinates)
        return float(left.norm()), float((left * self.model.tensor(np.asarray(factors))).norm())

    def correction(self) -> Correction:
        step = self.solve(self.residual[:, None])[:, 0]
        left = self.residual - self.matrix @ step
        unexplained, hidden = 0.0, 0.0
        for batch, own in zip(self.others, left[: sum(self.heights)].split(self.heights), strict=True):
            is_sampled = batch.constraint.kind == "equation" and len(batch) > 1
            samples = [batch, *([self._where_large(batch.constraint)] if is_sampled else [])]
            size, passed = np.max([self._left(sample, step) for sample in samples], axis=0)
            unexplained, hidden = max(unexplained, size), max(hidden, passed)
            own *= np.clip(size / max(float(own.norm()), 1e-300), 1, 3)  # a fit understates its own misfit
        # A wild bootstrap: other points would have caught other parts of what the basis cannot resolve.
        signs = self.model.tensor(self.rng.choice([-1.0, 1.0], (len(left), _REPLICATES)))
        steps = torch.cat([step[:, None], self.solve(left[:, None] * signs)], dim=1)
        largest = max(float(torch.linalg.eigvalsh(r @ r.T)[-1]) for r in self.responses.values() if len(r))
        sizes, hidden = self.review.sizes, _PASSAGE * float(hidden) if self.is_finite else math.inf
        # Kantorovich: a residual shifts the softest mode's stiffness, so past this the linearisation says little.
        reach = math.sqrt(largest) * float((self.matrix @ step).norm())
        if reach > 1 and not is_linear(self.problem):
            hidden = max(hidden, min(_UNSETTLED * reach, 0.5))
        for constraint, features in self.thresholds.items():
            mass = skipped(self.problem, self.pools[constraint][0], features, sizes)
            hidden = max(hidden, min(mass * max(1, _PASSAGE * math.sqrt(largest)), 1))
        pools = {c: (pool, residuals * self.factors[c][:, None]) for c, (pool, residuals) in self.pools.items()}
        return Correction(
            self.problem, self.model, steps, sizes, self.review.physics, float(unexplained),
            {field: hidden * size.spread for field, size in sizes.items()},
            math.sqrt(largest), find_obstacle(self.problem, pools),
        )  # fmt: skip
