"""Gathering the evidence on one solution. `converged`, `status` and `check()` all read this."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnkit import reference
from pinnkit.checks.branches import other_solution
from pinnkit.checks.conditions import missing_condition
from pinnkit.checks.estimates import ErrorEstimate, FromReadings, FromResiduals, with_gradients
from pinnkit.checks.far_field import far_error, far_position, reaches, varying_reach
from pinnkit.checks.obstacles import Obstacle
from pinnkit.checks.readings import misfit_doubts
from pinnkit.geometry.axes import TIME
from pinnkit.geometry.places import Points
from pinnkit.problem.binding import Bound, bind
from pinnkit.problem.conflicts import contradiction
from pinnkit.problem.scan.known import is_linear
from pinnkit.sampling import Sampler, Sobol
from pinnkit.training.result import Result
from pinnkit.training.scaling import estimate_sizes
from pinnkit.training.windows import Marched, obstacle_to_marching

_POINTS = 1024
# Past this, a change of the size of the solution leaves a residual near rounding.
_MOST_AMPLIFICATION = 1e6
_REFINED_RICHNESS = 2.5
_REACH_OF_A_FIT = 3.0  # spreads, which is somewhat beyond the readings
_FURTHEST_FEATURE = 10.0  # spreads
_CLEAR = 0.03  # a relative error below which a solution has its true shape
_AGREEMENT = 2.0  # two estimates agree within this factor

# A reason for distrust, with the tolerance from which it no longer matters.
Doubt = tuple[float, str]


@dataclass(frozen=True)
class _Windowed(Sampler):
    centre: float
    reach: float

    def quantile(self, unit: np.ndarray, low: float, high: float) -> np.ndarray:
        low, high = np.clip([low, high], self.centre - self.reach, self.centre + self.reach)
        return low + (high - low) * unit


@dataclass(frozen=True)
class _Sample:
    """Points that a field's error is measured at, with their weights and the field's values."""

    points: Points
    weights: np.ndarray
    values: np.ndarray

    def rms(self, values: np.ndarray) -> float:
        return math.sqrt(np.average(values**2, weights=self.weights))

    def variation(self, values: np.ndarray) -> float:
        return self.rms(values - np.average(values, weights=self.weights))


class Inquiry:
    """The evidence does not depend on a tolerance. Each later source may add a doubt or a note, and removes none."""

    @with_gradients
    def __init__(self, result: Result) -> None:
        self.result, self.problem = result, result.stated("check")
        problem, model = self.problem, result.model
        self.rng = np.random.default_rng([len(result.history), 1])
        # With readings, the sampling law says where the fields matter.
        self._is_open = not (problem.domain.is_bounded or problem.observations)
        self._wide = problem.sample(512, self.rng).coordinates
        self._reach = varying_reach(result, self._wide) if self._is_open else math.inf
        self.samples = self._samples()
        self.faults: list[str] = []  # what no tolerance excuses
        self.notes: dict[str, str] = {}
        self.reference: dict[str, float] = {}
        self.spread: dict[str, float] = {}
        self.unique, self.is_refined, self.is_disputed, self.confirmation = True, False, False, ""
        if cause := contradiction(problem):
            self.faults.append(cause)
        if many := next((feature for feature in problem.features if feature.has_unlisted), None):
            self.faults.append(
                f"{many}, and more like it than can be followed. Solve a shorter stretch, or average them."
            )
        for feature in problem.features if self._is_open else ():
            centres = np.where(np.isfinite(feature.widths), feature.centres, problem.centre)
            if reaches(problem, centres).min() > _FURTHEST_FEATURE:
                self.faults.append(f"{feature}, too far out to be checked. Take it into zone=, or leave that out.")
                break
        if reason := missing_condition(problem, model.windows[0] if isinstance(model, Marched) else model, self.rng):
            self._not_unique(reason)
        if loose := [name for name, estimate in result.unknowns.items() if not estimate.determined]:
            self._not_unique(f"Nothing determines {', '.join(loose)}.")
        self.estimate: ErrorEstimate
        if problem.observations:
            self._adopt(FromReadings(result.posterior))
        else:
            self._solve_error_equation(1.0)
            self._look_for_branches()

    def _samples(self) -> dict[str, _Sample]:
        problem, model, samples = self.problem, self.result.model, dict[str, _Sample]()
        is_windowed = np.isinf(problem.domain.high - problem.domain.low) & self._is_open
        laws = zip(is_windowed, problem.centre, problem.spread, strict=True)
        samplers = [_Windowed(centre, self._reach * spread) if own else Sobol() for own, centre, spread in laws]
        for region in dict.fromkeys(map(problem.region, problem.fields)):
            is_partial = isinstance(model, Marched) and not model.is_whole
            place = region.during(model.column, model.edges[0], model.reached) if is_partial else region  # type: ignore[arg-type, index]
            points, weights = problem.graded_sample(_POINTS, self.rng, place, samplers)
            if problem.observations and not problem.domain.is_bounded:
                is_near = reaches(problem, points.coordinates) < _REACH_OF_A_FIT
                points, weights = points[is_near], weights[is_near]
            values = self.result.model_values(points.coordinates)
            samples |= {f: _Sample(points, weights, values[f]) for f in problem.fields if problem.region(f) is region}
        return {field: samples[field] for field in problem.fields}

    def _not_unique(self, reason: str) -> None:
        if self.unique:
            self.faults.append(f"The solution is not unique. {reason}")
        self.unique = False

    @cached_property
    def _stated_spreads(self) -> dict[str, float]:
        return {field: size.spread for field, size in estimate_sizes(self.problem).items()}

    def _scale(self, field: str) -> float:
        branch, column = self.result.model.locate(field)
        return float(branch.scale[column])

    def _relative(self, field: str, signed: np.ndarray, rest: np.ndarray | float = 0.0) -> float:
        """An error over the variation of the field without it.

        A constant field has none. If the terms hold closely, its error is set against the size that they would give.
        """
        sample = self.samples[field]
        error, variation = sample.rms(np.hypot(signed, rest)), sample.variation(sample.values - signed)
        # What could not be traced says that the field may be all wrong, and no more than that.
        most = max(1.0, sample.rms(signed) / max(variation, 1e-300))
        if error < variation or not math.isfinite(error):
            return error / variation if math.isfinite(error) else math.inf
        as_constant = max(error / self._stated_spreads[field], self.result.review.physics)
        return as_constant if as_constant < _CLEAR else min(error / max(variation, 1e-300), most)

    def _adopt(self, estimate: ErrorEstimate) -> None:
        parts = {f: estimate.at(bind(f, self.problem.names), sample.points) for f, sample in self.samples.items()}
        self.estimate, self.error = estimate, {field: self._relative(field, *own) for field, own in parts.items()}
        self.is_constant = {
            field: own.variation(own.values - parts[field][0])
            < max(own.rms(np.hypot(*parts[field])), 1e-8 * self._scale(field))
            for field, own in self.samples.items()
        }
        self.far: Doubt = self._beyond() if self._is_open else (0.0, "")
        if self.far[0] > _CLEAR:  # then the truth still varies out there, so that is part of its range
            self.error = {field: max(error, min(self.far[0], 1)) for field, error in self.error.items()}
        self.traced = {field: self._relative(field, signed) for field, (signed, _) in parts.items()}

    def _solve_error_equation(self, richness: float) -> None:
        self._adopt(estimate := FromResiduals.of(self.problem, self.result.model, self.rng, richness))
        if max(correction.amplification for correction in estimate.corrections) < _MOST_AMPLIFICATION:
            return
        if self.unique and self.problem.axes.width == 1 and not obstacle_to_marching(self.problem):
            # Enough initial values always determine such a solution.
            self.faults.append("Errors grow too much for one network to be checked. Solve it with windows=.")
            return
        self._not_unique(
            "The fields can change with next to no change in any residual, or the problem is that "
            "ill-conditioned. Look for a missing condition, or a constant that needs pinning at a point."
        )

    @with_gradients
    def refine(self) -> None:
        """Solve the error equation again in a richer basis, once."""
        if isinstance(self.estimate, FromResiduals) and not self.is_refined:
            self.is_refined = True
            self._solve_error_equation(_REFINED_RICHNESS)

    def is_undecided(self, tolerance: float) -> bool:
        """Whether only the part of the error that could not be traced is over a tolerance."""
        return not self.faults and max(self.traced.values()) < tolerance < max(self.error.values())

    def _look_for_branches(self) -> None:
        problem = self.problem
        evolves = TIME in problem.axes and any(c.kind == "initial" for c in problem.constraints)
        if self.faults or evolves or problem.unknowns or max(self.error.values()) > _CLEAR:
            return
        if not all(self.is_constant.values()):
            return
        if not is_linear(problem) and (found := other_solution(problem, self.result.model, self.rng)):
            field, value = found
            self._not_unique(
                f"It is constant, and another reaches {field} = {value:.3g}. "
                f"Ask for that one with pk.Field({field!r}, guess={value:.3g}), or pin a value."
            )

    def _beyond(self) -> Doubt:
        """The error on an unbounded domain where the fields have levelled off, and where that is."""
        problem, sizes = self.problem, self.result.review.sizes
        spreads = {f: max(sizes[f].spread, sample.variation(sample.values)) for f, sample in self.samples.items()}
        error, where = far_error(problem, self.result.model, spreads, self.rng)
        outer = self._wide[(reaches(problem, self._wide) > self._reach) & (reaches(problem, self._wide) < 30)]
        for field in problem.fields:
            if len(own := outer[problem.region(field).contains(outer)]):
                errors = np.abs(self.estimate.at(bind(field, problem.names), Points.inside(own))[0]) / spreads[field]
                if (size := float(np.sqrt(np.nanmean(errors**2)))) > error:
                    error, where = size, far_position(problem, own[np.nanargmax(errors)])
        remedy = "A network levels off far out: solve for a field that does, cut the axis short, or set zone=."
        return error, f"Far out, as at {where}, the error is about {error:.0e}. {remedy}"

    @cached_property
    def obstacle(self) -> Obstacle | None:
        if not isinstance(self.estimate, FromResiduals):
            return None
        return max(self.estimate.corrections, key=lambda correction: correction.residual).obstacle

    def compare_with_classical(self, seconds: float, tolerance: float) -> None:
        """An independent estimate. If it disputes the error equation's, that is refined, and then both stand."""
        if self.problem.observations or self.faults or self.confirmation:
            return
        target = float(np.clip(0.03 * min(self.error.values()), 1e-12, tolerance / 30))
        try:
            classical = reference.converged(self.problem, tolerance=target, seconds=seconds)
        except reference.NotUnique as error:
            self._not_unique(str(error))
            return
        except (reference.OutOfReach, reference.NotConverged) as error:
            self.notes["classical"] = f"No classical comparison: {str(error).removesuffix(' Use pk.solve.')}"
            return
        for field, sample in self.samples.items():
            theirs = classical.predict(**self.problem.axes.split(sample.points.coordinates))[field]
            self.reference[field] = self._relative(field, sample.values - theirs)
        own, difference = max(classical.error.values()), max(self.reference.values())

        def disagrees() -> bool:
            mine = max(self.error.values())
            return not (difference - 3 * own) / _AGREEMENT <= mine <= _AGREEMENT * (difference + 3 * own) + 1e-11

        if disagrees():
            self.refine()
        self.is_disputed, name = disagrees(), f"a {classical.method} solution that is good to {own:.0e}"
        self.notes.pop("classical", None)
        if self.is_disputed:
            self.notes["classical"] = (
                f"Two estimates disagree: the error equation gives {max(self.error.values()):.1e}, and the difference "
                f"from {name} is {difference:.1e}. The larger one counts."
            )
        elif own < 0.3 * difference:
            self.confirmation = f", and agrees with {name}"
        else:
            self.notes["classical"] = f"The {classical.method} solution is only good to {own:.0e}."

    def compare_with(self, other: Result) -> None:
        """The solution of another seed."""
        for field, sample in self.samples.items():
            difference = self._relative(field, sample.values - other.model_values(sample.points.coordinates)[field])
            self.spread[field] = max(self.spread.get(field, 0.0), difference)

    def points_for(self, expression: Bound) -> np.ndarray:
        """Evenly spread points where an expression has values."""
        problem = self.problem
        field = next((q.owner for q in expression.arguments.values() if q.of_field), next(iter(problem.fields)))
        if expression.uses_normal:
            sides = problem.domain.sides(problem.names.normal_columns)
            return problem.sample(_POINTS, np.random.default_rng(0), sides).coordinates
        return self.samples[field].points.coordinates[:_POINTS]

    def doubts(self, errors: Mapping[str, float], remedy: str) -> list[Doubt]:
        """The gravest first. `remedy` is that for too large an error."""
        result, doubts = self.result, [(math.inf, fault) for fault in self.faults]
        if isinstance(model := result.model, Marched) and not model.is_whole:
            doubts.append((math.inf, f"The windows end at t = {model.reached:.6g}, and later values are NaN. {remedy}"))
        if self.problem.observations:
            doubts += misfit_doubts(result)
            if physics := result.review.physics:
                label = result.review.worst_of_physics.label
                doubts.append((2 * physics, f"{label!r} still has a relative residual of {physics:.1e}. {remedy}"))
            remedy = "Add readings where solution.check().plot() shows it, or accept it with tolerance=."
        is_far_worst = min(self.far[0], 1) > 3 * max(self.traced.values())
        doubts += [self.far] * is_far_worst
        for name, error in sorted(errors.items(), key=lambda pair: -pair[1]):
            doubts.append((error, f"The estimated error of {name} is {error:.1e}. {remedy}"))
        if self.is_disputed:
            doubts.append((max(self.reference.values()), self.notes["classical"]))
        if self.spread:
            doubts.append(
                (max(self.spread.values()) / 3, "Other seeds give other solutions. Add conditions or readings.")
            )
        return doubts + [self.far] * (self.far[0] > 0 and not is_far_worst)
