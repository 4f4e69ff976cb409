"""The training points of one constraint: how many there are, and how they are drawn and redrawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pinnkit.decomposition import SeamTerm
from pinnkit.geometry import Patches, Points
from pinnkit.model import FieldModel
from pinnkit.objective.batch import Batch, IntegralBatch
from pinnkit.optim import State
from pinnkit.problem import Constraint, Problem
from pinnkit.sampling import Adaptive

MOST_FRESH_POINTS = 16_384
_LEAST_OPEN_WEIGHT = 0.2
_ROWS_PER_PARAMETER = 2.2

type Rng = np.random.Generator


def rows_for(problem: Problem, parameters: int) -> int:
    """Enough rows to pin the parameters down, as long as a step's Gram product stays bearable."""
    least, most = (300, 1500) if problem.axes.width == 1 else (500, 8000)
    most = most if parameters <= 4000 else min(most, max(1000, round((3e10 / parameters) ** 0.5)))
    return round(np.clip(_ROWS_PER_PARAMETER * parameters, least, most))


def default_count(problem: Problem, constraint: Constraint, rows: int) -> int:
    """A constraint's share of points when the equations are to have about `rows` rows in all."""
    inside = rows / max(1.0, sum(equation.size for equation in problem.equations) ** 0.7)
    if constraint.kind == "equation":
        return round(inside)
    # A boundary is sampled a little more densely than the inside.
    faces = max(constraint.place.pieces, 1 if isinstance(constraint.place, Patches) else 2)
    per_face = 2 * inside ** (constraint.place.dimension / problem.domain.dimension)
    return max(min(faces, round(inside)), round(min(faces * per_face, inside)), 1)


def draw(
    problem: Problem,
    model: FieldModel,
    constraint: Constraint,
    count: int | None,
    rng: Rng,
    held_out: Sequence[int] = (),
) -> Batch:
    """A batch from the constraint's own sampler. With a `count` of None, all readings but the `held_out` are used."""
    if constraint.readings:
        rows = np.setdiff1d(np.arange(len(constraint.readings.values)), np.array(held_out, dtype=int))
        rows = rng.choice(rows, count, replace=False) if count and count < len(rows) else rows
        return Batch.of_readings(model, constraint, rows)
    if constraint.kind == "integral":
        return IntegralBatch(problem, model, constraint)
    if constraint.fixed or constraint.count:
        points = constraint.fixed or problem.sample(count or 1, rng, constraint.place, constraint.samplers)
        return Batch(model, constraint, points)
    graded = problem.graded_sample(count or 1, rng, constraint.place, constraint.samplers)
    return _weighted(problem, model, constraint, *graded)


def _weighted(
    problem: Problem, model: FieldModel, constraint: Constraint, points: Points, weights: np.ndarray
) -> Batch:
    weights = weights * problem.singularity_weights(constraint, points.coordinates)
    return Batch(model, constraint, points, weights=weights / weights.mean())


@dataclass(frozen=True)
class Collocation:
    """A constraint's present `batch`. Points that the user listed or counted stay as given.

    held_out: the readings that are kept from training, to judge the fit by.
    density: a factor on the default number of points.
    moved: how many points have followed the residual since the last draw.
    is_pinned: whether the points stay, whatever the sampler says.
    """

    problem: Problem
    batch: Batch
    count: int | None
    held_out: tuple[int, ...] = ()
    density: int = 1
    moved: int = 0
    is_pinned: bool = False

    @property
    def constraint(self) -> Constraint:
        return self.batch.constraint

    @property
    def adaptive(self) -> Adaptive | None:
        return next((sampler for sampler in self.constraint.samplers if isinstance(sampler, Adaptive)), None)

    @property
    def period(self) -> bool | int:
        """When the points are redrawn: after each round if True, every so many steps, or never."""
        is_kept = self.is_pinned or self.is_complete
        return False if is_kept else next((s.redraw for s in self.constraint.samplers if s.redraw), False)

    @property
    def is_complete(self) -> bool:
        """Whether the batch holds every point that the constraint may use."""
        if self.constraint.kind == "integral":
            return True
        fixed = self.constraint.fixed
        return len(self.batch) + len(self.held_out) == len(fixed) if fixed else self.constraint.place.dimension == 0

    @property
    def _ordinary(self) -> int:
        """How many of the batch's points come before those around features."""
        return min(len(self.batch), self.count or len(self.batch))

    def draw(self, count: int | None, rng: Rng) -> Batch:
        return draw(self.problem, self.batch.model, self.constraint, count, rng, self.held_out)

    def resized(self, count: int | None, rng: Rng) -> "Collocation":
        count = self.constraint.count or count
        return replace(self, batch=self.draw(count, rng), count=count, moved=0)

    @torch.no_grad()
    def redrawn(self, rng: Rng) -> "Collocation":
        if not self.adaptive:
            return self.resized(self.count, rng)
        pool = self.draw(max(len(self.batch), min(4 * len(self.batch), 2**16)), rng)
        return self.adapted(pool, pool.residuals(), rng)

    def fresh(self, rng: Rng) -> Batch:
        """Points to judge the model by: any held-out readings, or more points than training has and other ones."""
        problem, model, constraint = self.problem, self.batch.model, self.constraint
        if constraint.readings:
            return Batch.of_readings(model, constraint, np.array(self.held_out) if self.held_out else None)
        if constraint.kind == "integral":
            return IntegralBatch(problem, model, constraint, finer=True)
        if isinstance(constraint.term, SeamTerm):
            return self.batch.thinned(MOST_FRESH_POINTS)
        count = 4 * max(self._ordinary, default_count(problem, constraint, 256))
        count = min(count, MOST_FRESH_POINTS, max(1000, 2 * 10**7 // problem.axes.width**2))
        return _weighted(problem, model, constraint, *problem.graded_sample(count, rng, constraint.place))

    def state(self) -> State:
        points, settings = self.batch.points, [self.count, self.held_out, self.density, self.moved, self.is_pinned]
        return {"batch": [points.coordinates, points.normals, self.batch.rows, self.batch.weights], "own": settings}

    @staticmethod
    def restored(problem: Problem, model: FieldModel, constraint: Constraint, state: State) -> "Collocation":
        coordinates, normals, rows, weights = state["batch"]
        if constraint.kind == "integral":
            return Collocation(problem, IntegralBatch(problem, model, constraint), *state["own"])
        batch = Batch(model, constraint, Points(coordinates, normals), rows, weights)
        return Collocation(problem, batch, *state["own"])

    def adapted(self, pool: Batch, residuals: Tensor, rng: Rng) -> "Collocation":
        """Replace the oldest movable points with points of `pool`, drawn more often where residuals are large.

        Half of the points, or fewer if the fraction is larger, never move, so no region is left bare. Nor do those
        around features, and none joins them: their weights would no longer be true.
        """
        assert self.adaptive is not None
        model, total, grading = self.batch.model, self._ordinary, self.problem.grading(self.constraint.place)
        count = min(max(1, round(self.adaptive.fraction * total)), len(pool))
        sizes = residuals.double().abs().nan_to_num(0, 0, 0) ** 1.5
        if pool.weights is not None:
            is_open = grading.weights(total, pool.points.coordinates) > _LEAST_OPEN_WEIGHT
            sizes = sizes * model.tensor(is_open * pool.weights**0.25)
        sizes = (sizes / sizes.mean(dim=1, keepdim=True).clamp(min=1e-300)).sum(dim=0).cpu().numpy() + 1e-9
        chosen = rng.choice(len(pool), count, replace=False, p=sizes / sizes.sum())
        slots = self._movable(max(count, total // 2))
        slots = slots[(self.moved + np.arange(count)) % len(slots)]
        if pool.rows is not None and self.batch.rows is not None:
            rows = self.batch.rows.copy()
            rows[slots] = pool.rows[chosen]
            batch = Batch.of_readings(model, self.constraint, rows)
        else:
            order = np.arange(len(self.batch))
            order[slots] = len(self.batch) + chosen
            points = Points.concatenate([self.batch.points, pool.points])[order]
            weights = grading.weights(total, points.coordinates) if len(points) > total else np.ones(total)
            batch = _weighted(self.problem, model, self.constraint, points, weights)
        return replace(self, batch=batch, moved=self.moved + count)

    def _movable(self, count: int) -> np.ndarray:
        """The later points of each face: the earlier part of a Sobol sequence is evenly spread by itself.

        A box lists its faces one after another. On any other place they take turns, so the last points move.
        """
        place = self.constraint.place
        per_face = self._ordinary / (len(place.patches) if isinstance(place, Patches) else 1)
        return np.argsort(-(np.arange(self._ordinary) % per_face), kind="stable")[:count]
