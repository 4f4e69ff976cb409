"""What a relative error is: a root mean square over the field's variation, where that field varies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnkit.decomposition import sample_pieces
from pinnkit.geometry import TIME, Place, Points
from pinnkit.inference.result import Result
from pinnkit.objective import estimate_sizes
from pinnkit.problem import Bound, Feature, Setting
from pinnkit.sampling import Sampler, Sobol

CLEAR = 0.03  # a relative error below which a solution has its true shape

_POINTS = 1024
# On an unbounded axis, in spreads: the least and most range for a forward problem, and that for a fit to readings.
_REACH, _REACH_OF_A_FIT = (1.0, 20.0), 3.0


def reaches(problem: Setting, points: np.ndarray) -> np.ndarray:
    """How many spreads from the centre each point lies, along the infinite columns."""
    endless = problem.domain.is_endless
    return (np.abs(points - problem.centre) / problem.spread)[:, endless].max(axis=1, initial=0)


@dataclass(frozen=True)
class _Windowed(Sampler):
    centre: float
    reach: float

    def quantile(self, unit: np.ndarray, low: float, high: float) -> np.ndarray:
        low, high = np.clip([low, high], self.centre - self.reach, self.centre + self.reach)
        return low + (high - low) * unit


@dataclass(frozen=True)
class Sample:
    """Points that a field's error is measured at, with their weights and the field's values."""

    points: Points
    weights: np.ndarray
    values: np.ndarray

    def rms(self, values: np.ndarray) -> float:
        return math.sqrt(np.average(values**2, weights=self.weights))

    def variation(self, values: np.ndarray) -> float:
        return self.rms(values - np.average(values, weights=self.weights))


class Measure:
    """The `samples` of a solution's fields. They lie within `reach` spreads of the centre."""

    def __init__(self, result: Result, rng: np.random.Generator, steep: Sequence[Feature] = ()) -> None:
        """Points crowd at the data's features, and where the solution itself is `steep`."""
        self.result, self.problem = result, result.stated("check")
        problem, model = self.problem.without_training_choices(), result.model
        problem.add_features(steep)
        samplers: list[Sampler] = [Sobol()] * problem.axes.width
        self.reach = _REACH_OF_A_FIT
        if not (problem.domain.is_bounded or problem.observations):
            self.reach = self._varying_reach(rng)
            for column in np.flatnonzero(problem.domain.is_endless).tolist():
                samplers[column] = _Windowed(problem.centre[column], self.reach * problem.spread[column])
        samples, in_pieces = {}, sample_pieces(problem, model.windows[0], rng) if not model.edges else {}
        for region in dict.fromkeys(map(problem.region, problem.fields)):
            place: Place = region
            if not model.is_whole:
                place = region.during(problem.axes.columns(TIME)[0], model.edges[0], model.reached)
            points, weights = problem.graded_sample(_POINTS, rng, place, samplers)
            if region in in_pieces:  # each sample stands for half of the region
                coordinates, masses = in_pieces[region]
                points, weights = (
                    Points.concatenate([points, Points.inside(coordinates)]),
                    np.r_[weights, masses * len(weights)],
                )
            is_near = reaches(problem, points.coordinates) <= self.reach
            samples[region] = points[is_near], weights[is_near], result.model_values(points.coordinates[is_near])
        self.samples = {f: Sample(*own[:2], own[2][f]) for f in problem.fields if (own := samples[problem.region(f)])}

    def _varying_reach(self, rng: np.random.Generator) -> float:
        """The spreads within which some field is still over 2% of its range from its value far out."""
        problem, points = self.problem, self.problem.sample(512, rng).coordinates
        offsets = (points - problem.centre) * problem.domain.is_endless
        near, far = self.result.model_values(points), self.result.model_values(points + 1e4 * offsets)
        varies = np.any([np.abs(near[f] - far[f]) > 0.02 * np.ptp(np.nan_to_num(near[f])) for f in near], axis=0)
        return float(np.clip(reaches(problem, points)[varies].max(initial=0), *_REACH))

    @cached_property
    def _stated_spreads(self) -> dict[str, float]:
        return {field: size.spread for field, size in estimate_sizes(self.problem).items()}

    def relative(self, field: str, signed: np.ndarray, rest: np.ndarray | float = 0.0) -> float:
        """An error over the variation of the field without it. `rest` is the size of a part of unknown sign.

        A constant field has no variation. If the terms hold closely, the size that they would give it stands in.
        """
        sample = self.samples[field]
        error, variation = sample.rms(np.hypot(signed, rest)), max(sample.variation(sample.values - signed), 1e-300)
        if not math.isfinite(error):
            return math.inf
        if error < variation:
            return error / variation
        if (as_constant := max(error / self._stated_spreads[field], self.result.review.physics)) < CLEAR:
            return as_constant
        # What could not be traced says that the field may be all wrong, and no more than that.
        return max(1.0, sample.rms(signed) / max(variation, 0.3 * sample.rms(rest + 0 * signed), 1e-3 * error))

    def is_constant(self, field: str, signed: np.ndarray, rest: np.ndarray) -> bool:
        """Whether a field varies by no more than its error, or than rounding."""
        sample, (branch, column) = self.samples[field], self.result.model.locate(field)
        least = max(sample.rms(np.hypot(signed, rest)), 1e-8 * float(branch.scale[column]))
        return sample.variation(sample.values - signed) < least

    def points_for(self, expression: Bound) -> np.ndarray:
        """Evenly spread points where an expression has values."""
        problem = self.problem
        if expression.uses_normal:
            sides = problem.domain.sides(problem.names.normal_columns)
            return problem.sample(_POINTS, np.random.default_rng(0), sides).coordinates
        field = next((q.owner for q in expression.arguments.values() if q.of_field), next(iter(problem.fields)))
        return self.samples[field].points.coordinates[:_POINTS]
