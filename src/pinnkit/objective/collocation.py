"""The training points of one constraint: how many there are, and how they are drawn and redrawn."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from pinnkit.geometry.patches import Patches
from pinnkit.geometry.places import Points
from pinnkit.model.fields import FieldModel
from pinnkit.objective.batch import Batch, IntegralBatch
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.problem import Problem
from pinnkit.sampling import Adaptive, Sampler

MOST_FRESH_POINTS = 16_384
_LEAST_OPEN_WEIGHT = 0.2


def default_count(problem: Problem, constraint: Constraint, rows: int) -> int:
    """A constraint's share of points when the equations are to have about `rows` rows in all."""
    inside = rows / max(1.0, sum(equation.size for equation in problem.equations) ** 0.7)
    if constraint.kind == "equation":
        return round(inside)
    # A boundary is sampled a little more densely than the inside.
    faces = max(constraint.place.pieces, 1 if isinstance(constraint.place, Patches) else 2)
    per_face = 2 * inside ** (constraint.place.dimension / problem.domain.dimension)
    return max(min(faces, round(inside)), round(min(faces * per_face, inside)), 1)


class Collocation:
    """Holds a constraint's current `batch`. Points that the user listed or counted stay as given."""

    def __init__(
        self,
        problem: Problem,
        model: FieldModel,
        constraint: Constraint,
        count: int | None,
        rng: np.random.Generator,
    ) -> None:
        """With a `count` of None, all of the readings are used."""
        self.problem, self.model, self.constraint, self.rng = problem, model, constraint, rng
        self.adaptive = next((s for s in constraint.samplers if isinstance(s, Adaptive)), None)
        self.redraw = next((s.redraw for s in constraint.samplers if s.redraw), False)
        self.held_out = np.empty(0, dtype=int)  # readings kept from training, to judge the fit by
        self.density = 1  # a factor on the default number of points
        self.resize(count)

    @property
    def is_complete(self) -> bool:
        """Whether the batch holds every point that the constraint may use."""
        if self.constraint.kind == "integral":
            return True
        fixed = self.constraint.fixed
        return len(self.batch) + len(self.held_out) == len(fixed) if fixed else self.constraint.place.dimension == 0

    def resize(self, count: int | None) -> None:
        self.count = self.constraint.count or count
        self._next = 0
        self.batch = self.draw(self.count)

    def draw(self, count: int | None) -> Batch:
        """A new batch from the constraint's own sampler."""
        constraint = self.constraint
        if constraint.readings:
            rows = np.setdiff1d(np.arange(len(constraint.readings.values)), self.held_out)
            if count and count < len(rows):
                rows = self.rng.choice(rows, count, replace=False)
            return Batch.of_readings(self.model, constraint, rows)
        if constraint.kind == "integral":
            return IntegralBatch(self.problem, self.model, constraint)
        if constraint.fixed or constraint.count:
            points = constraint.fixed or self.problem.sample(
                count or 1, self.rng, constraint.place, constraint.samplers
            )
            return Batch(self.model, constraint, points)
        return self._graded(count or 1, constraint.samplers)

    def _graded(self, count: int, samplers: Sequence[Sampler] | None = None) -> Batch:
        points, weights = self.problem.graded_sample(count, self.rng, self.constraint.place, samplers)
        return self._eased(points, weights)

    def _eased(self, points: Points, weights: np.ndarray) -> Batch:
        weights = weights * self.problem.easing(self.constraint, points.coordinates)
        return Batch(self.model, self.constraint, points, weights=weights / weights.mean())

    @property
    def _ordinary(self) -> int:
        """How many of the batch's points come before those around features."""
        return min(len(self.batch), self.count or len(self.batch))

    def fresh(self) -> Batch:
        """Points to judge the model by: any held-out readings, or more points than training has and other ones."""
        problem, constraint = self.problem, self.constraint
        if constraint.readings:
            return Batch.of_readings(self.model, constraint, self.held_out if len(self.held_out) else None)
        if constraint.kind == "integral":
            return IntegralBatch(problem, self.model, constraint, finer=True)
        count = 4 * max(self._ordinary, default_count(problem, constraint, 256))
        count = min(count, MOST_FRESH_POINTS, max(1000, 2 * 10**7 // problem.axes.width**2))
        return self._graded(count)

    def __getstate__(self) -> dict:
        return vars(self) | {"batch": (self.batch.points, self.batch.rows, self.batch.weights)}

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state)
        is_integral = self.constraint.kind == "integral"
        self.batch = self.draw(None) if is_integral else Batch(self.model, self.constraint, *state["batch"])

    def adapt(self, pool: Batch, residuals: Tensor) -> None:
        """Replace the oldest movable points with points of `pool`, drawn more often where residuals are large.

        Half of the points, or fewer if the fraction is larger, never move, so no region is left bare. Nor do those
        around features, and none joins them: their weights would no longer be true.
        """
        assert self.adaptive is not None
        total, grading = self._ordinary, self.problem.grading(self.constraint.place)
        count = min(max(1, round(self.adaptive.fraction * total)), len(pool))
        sizes = residuals.double().abs().nan_to_num(0, 0, 0) ** 1.5
        if pool.weights is not None:
            is_open = grading.weights(total, pool.points.coordinates) > _LEAST_OPEN_WEIGHT
            sizes = sizes * self.model.tensor(is_open * pool.weights**0.25)
        sizes = (sizes / sizes.mean(dim=1, keepdim=True).clamp(min=1e-300)).sum(dim=0).cpu().numpy() + 1e-9
        chosen = self.rng.choice(len(pool), count, replace=False, p=sizes / sizes.sum())
        slots = self._movable(max(count, total // 2))
        slots = slots[(self._next + np.arange(count)) % len(slots)]
        self._next += count
        if pool.rows is not None and self.batch.rows is not None:
            rows = self.batch.rows.copy()
            rows[slots] = pool.rows[chosen]
            self.batch = Batch.of_readings(self.model, self.constraint, rows)
        else:
            order = np.arange(len(self.batch))
            order[slots] = len(self.batch) + chosen
            points = Points.concatenate([self.batch.points, pool.points])[order]
            weights = grading.weights(total, points.coordinates) if len(points) > total else np.ones(total)
            self.batch = self._eased(points, weights)

    def _movable(self, count: int) -> np.ndarray:
        """The later points of each face: the earlier part of a Sobol sequence is evenly spread by itself.

        A box lists its faces one after another. On any other place they take turns, so the last points move.
        """
        place = self.constraint.place
        per_face = self._ordinary / (len(place.patches) if isinstance(place, Patches) else 1)
        return np.argsort(-(np.arange(self._ordinary) % per_face), kind="stable")[:count]
